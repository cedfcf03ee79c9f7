"""Runs the checks of a game: on probes for `mlrl doctor`, and on the first steps of training."""
