"""Starts a run for `mlrl` or `mlrl learn`, and shows its progress."""
