"""`mlrl sweep`: a hyperparameter search whose best trials are confirmed on new seeds.

`plan` reads and validates the request. `driver` then runs the `trials` that the Optuna `study` proposes,
runs the `confirmation`, and writes the `results`.
"""
