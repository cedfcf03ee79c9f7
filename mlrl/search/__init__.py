"""Multiruns and hyperparameter sweeps: many training runs from one command.

`grammar` and `space` read which settings vary, and `base_config` applies their values to the user's settings.
A `RunGroup` owns the folder that holds the runs, and a `JobRunner` trains them on a pool of `workers`.
`multirun` runs every combination, and `sweep` searches with Optuna.
"""
