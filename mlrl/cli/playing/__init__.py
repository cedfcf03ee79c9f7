"""Playing a game without learning, for `mlrl eval`, `mlrl demo record` and `mlrl check`."""
