"""Reads ML-Agents' YAML configs, in every format since release 0.3."""

from mlrl.mlagents.config.loading import Config, load

__all__ = ["Config", "load"]
