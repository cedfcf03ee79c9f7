"""Checks that tell why an agent does not learn: of a game's transitions, and of a run's metrics."""
