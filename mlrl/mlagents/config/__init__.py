"""ML-Agents' YAML, in every dialect since 0.3, as a second front door to mlrl's settings."""

from mlrl.mlagents.config.loading import Config, load

__all__ = ["Config", "load"]
