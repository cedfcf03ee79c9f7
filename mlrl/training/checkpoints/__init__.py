"""Saving and loading checkpoints, and starting from another run's weights."""
