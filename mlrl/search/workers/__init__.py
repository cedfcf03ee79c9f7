"""Where the runs of a multirun or sweep train: processes on this machine, or a Dask cluster."""
