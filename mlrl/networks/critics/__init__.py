"""Value and Q-networks, which are used in training and never exported."""
