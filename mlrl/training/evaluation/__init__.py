"""Scoring policies, during a run and after it."""
