"""The benchmark of learning without per-task settings. `benchmarks/general_recipe.py` is its command."""
