"""Finds the episodes of a Unity player that must not count toward a score."""

from collections.abc import Iterable


class PartialEpisodeDetector:
    """Tracks which episodes may have begun before the last reset or parameter change.

    Unity's RESET does not restart a round that a controller owns, and it keeps stacked frames, so the episode
    that follows it is partial. An episode also begins some steps before its first decision, so it can have
    old parameters even if that decision arrives after the change.

    Unity numbers agents in the order that they are enabled. Agents with a higher id than any in the first
    message after the change are new, and their first episode is whole.
    """

    def __init__(self) -> None:
        self._newest_id = -1
        self._newest_old_id: int | None = -1
        """The highest id from before the last change. It is None until the next steps arrive."""
        self._restarted: set[int] = set()
        """Agents whose next episode begins after the last change."""

    def on_change(self, playing: Iterable[int]) -> None:
        """Record a reset or a parameter change, with the agents whose episodes continue through it."""
        self._newest_old_id, self._restarted = None, set(playing)

    def find(self, began: set[int], id_offset: int) -> set[int]:
        """The agents in `began` whose episode is partial. Their ids are Unity's plus `id_offset`."""
        self._newest_id = max(self._newest_id, max(began) - id_offset)
        newest_old = self._newest_id if self._newest_old_id is None else self._newest_old_id
        old = {agent for agent in began - self._restarted if agent - id_offset <= newest_old}
        self._restarted |= old
        return old

    def on_steps_read(self) -> None:
        """Call this after `find` has seen every behavior of a message that has steps."""
        if self._newest_old_id is None:
            self._newest_old_id = self._newest_id
