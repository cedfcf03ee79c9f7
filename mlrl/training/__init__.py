"""The loop and what surrounds it: collection, curriculum, evaluation and checkpoints."""
