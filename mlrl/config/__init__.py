"""Front doors that turn users' files and overrides into settings."""
