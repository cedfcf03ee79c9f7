"""A disk that fills up, and files that another program holds."""

import errno
import io
import os
from pathlib import Path


def refusal(number):
    return OSError(number, os.strerror(number))


def full_at(monkeypatch, name, passes=0, number=errno.ENOSPC):
    """After `passes` files with `name` in their path, each such file takes half a write and then no more."""
    opening, opened = Path.open, []

    class Cramped(io.FileIO):
        def write(self, data):
            if not getattr(self, "full", False):
                self.full = True
                return super().write(bytes(data)[: len(data) // 2])
            raise refusal(number)

    def open_file(path, mode="r", *arguments, **options):
        if mode in ("wb", "ab") and name in str(path):
            opened.append(path)
            if len(opened) > passes:
                return io.BufferedWriter(Cramped(path, mode))
        return opening(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_file)


def locked(monkeypatch, method, times, name=""):
    """As on Windows, `Path.<method>` is refused this many times."""
    real, refusals = getattr(Path, method), iter(range(times))

    def attempt(path, *arguments, **options):
        if name in path.name and next(refusals, None) is not None:
            raise refusal(errno.EACCES)
        return real(path, *arguments, **options)

    monkeypatch.setattr(Path, method, attempt)
