"""One module for each `mlrl <command>`. Its docstring's first line is its entry in `mlrl --help`."""
