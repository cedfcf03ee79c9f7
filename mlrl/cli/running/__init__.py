"""Starts runs from the command line and shows their progress: one run, a multirun, or `mlrl learn`."""
