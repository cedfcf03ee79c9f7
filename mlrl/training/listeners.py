"""Listeners that a config picks by name. mlrl has none of its own: they come from users' packages."""

from abc import ABC, abstractmethod

from mlrl.core.events import Listener
from mlrl.core.registry import Registry
from mlrl.core.settings import settings


@settings
class ListenerSettings(ABC):
    @abstractmethod
    def build(self) -> Listener:
        """A listener for one run."""


LISTENERS: Registry[ListenerSettings] = Registry("listener", {}, default="")
