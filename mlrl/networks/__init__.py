"""Encoders, heads and `Policy`. To add a network, name its settings class here and in conf/network/."""

from typing import TYPE_CHECKING

from mlrl.core.registry import Registry

if TYPE_CHECKING:
    from mlrl.networks.body import NetworkSettings

NETWORKS: "Registry[NetworkSettings]" = Registry(
    "network", dict.fromkeys(("mlp", "lstm"), "mlrl.networks.body:NetworkSettings"), default="mlp"
)
