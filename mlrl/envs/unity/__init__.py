"""Trains on Unity games over ML-Agents' gRPC protocol, and imitates a Unity player for `mlrl player`."""
