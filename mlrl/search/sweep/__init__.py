"""`mlrl sweep`. `plan` reads what was asked for, and `driver` carries it out."""
