"""Train, evaluate, tune and compare game agents."""

__version__ = "0.1.0"
