"""Kernel replay, which speeds up small networks on the CPU."""

from mlrl.networks.tape.tape import Tape, drawn

__all__ = ["Tape", "drawn"]
