"""Runs `mlrl learn`: one run in this process, or several in parallel."""
