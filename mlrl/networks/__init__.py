"""Policies and critics. To add a network, register its settings class here and in conf/network/."""

from typing import TYPE_CHECKING

from mlrl.core.registry import Registry

if TYPE_CHECKING:
    from mlrl.networks.settings import NetworkSettings

PRESETS = ("mlp", "lstm", "cnn", "nature_cnn", "resnet", "match3", "fully_connected")
NETWORKS: "Registry[NetworkSettings]" = Registry(
    "network", dict.fromkeys(PRESETS, "mlrl.networks.settings:NetworkSettings"), default="mlp"
)
