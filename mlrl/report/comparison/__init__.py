"""Compares runs by their settings, within each game and across games."""
