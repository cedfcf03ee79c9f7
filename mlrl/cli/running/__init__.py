"""Starts runs for a command and shows their progress: a run, a multirun, a sweep or `mlrl learn`."""
