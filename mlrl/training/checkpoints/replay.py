"""Replay buffers on disk: kept once beside the checkpoints, and each row written once.

Most of a row never changes after it is stored, so a save writes only the rows since the last one, and the
few columns that do change. A checkpoint lists the files that make up its buffers. They are written before
it, and the files that it does not list are removed after it, so the latest checkpoint always has its own.
"""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

from mlrl.experience.priorities import PRIORITY
from mlrl.experience.store import Experience
from mlrl.training.checkpoints import io
from mlrl.utils.files import discard

log = logging.getLogger("mlrl")
_CHANGING = ("next", "previous", "reward", "group_reward", "ending", PRIORITY)
_PIECE_BYTES = 64 << 20

Listing = dict[str, Any]
"""One buffer: `links` names a file, and each of `pieces` is a file with its rows' numbers, from and to."""


class ReplayFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._listings: dict[str, Listing] = {}

    def save(self, buffers: Mapping[str, Experience]) -> dict[str, Listing]:
        """Bring the files up to date, and return what the checkpoint must hold to find them."""
        self._listings = {name: self._save(name, experience) for name, experience in buffers.items()}
        return self._listings

    def prune(self) -> None:
        """Call it once the checkpoint is written."""
        kept = {listing["links"] for listing in self._listings.values()}
        kept |= {file for listing in self._listings.values() for file, _, _ in listing["pieces"]}
        for path in self.folder.glob("*.pt"):
            if path.stem not in kept:
                discard(path)

    def load(self, behavior: str, listing: Listing, experience: Experience) -> None:
        """Fill an empty buffer. If a file is missing or damaged, warn and leave it empty."""
        empty = experience.state_dict()
        try:
            experience.load_state_dict(self._read(listing["links"]))
            rows, oldest = experience.newest(len(experience)), experience.written - len(experience)
            for file, first, stop in listing["pieces"]:
                if stop > oldest:
                    start = max(first, oldest)
                    for column, values in self._read(file).items():
                        experience.put(column, rows[start - oldest : stop - oldest], values[start - first :])
        except (FileNotFoundError, io.DamagedCheckpoint):
            log.warning(
                f"{behavior} resumes with an empty replay buffer: {self.folder} no longer has its own."
            )
            experience.load_state_dict(empty)
        else:
            self._listings[behavior] = listing

    def _save(self, behavior: str, experience: Experience) -> Listing:
        oldest = experience.written - len(experience)
        pieces = [each for each in self._listings.get(behavior, {}).get("pieces", ()) if each[2] > oldest]
        state = experience.state_dict()
        lasting = {name: column for name, column in state["columns"].items() if name not in _CHANGING}
        first = pieces[-1][2] if pieces else oldest
        rows, size = experience.newest(experience.written - first), _PIECE_BYTES // experience.row_bytes + 1
        for start in range(0, len(rows), size):
            part = rows[start : start + size]
            file = self._write({name: column[part] for name, column in lasting.items()})
            pieces.append((file, first + start, first + start + len(part)))
        changing = {name: column for name, column in state["columns"].items() if name in _CHANGING}
        links = self._write(state | {"columns": changing})
        return {"links": links, "pieces": pieces}

    def _write(self, content: Mapping[str, Any]) -> str:
        """Under a name never used before, so that no file of the last checkpoint is replaced."""
        file = uuid4().hex
        io.save(self.folder / f"{file}.pt", content)
        return file

    def _read(self, file: str) -> dict[str, Any]:
        return io.load(self.folder / f"{file}.pt")
