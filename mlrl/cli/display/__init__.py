"""Console output for a run, a multirun, a sweep and a comparison."""
