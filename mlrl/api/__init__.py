"""The Python API. Import its names from `mlrl`, which loads each only when it is asked for."""
