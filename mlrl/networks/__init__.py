"""Encoders, action heads and the policy."""
