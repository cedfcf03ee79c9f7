"""Statistics over seeds: comparisons of runs, the verdict of a sweep, and their HTML pages."""
