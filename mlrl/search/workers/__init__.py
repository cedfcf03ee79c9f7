"""Worker pools that train the runs of a multirun or sweep, in local `processes` or on a Dask `cluster`.

The driver is the process that the user started. It exchanges `messages` with its workers.
"""
