"""What the console shows of a run, a multirun, a sweep and a comparison."""
