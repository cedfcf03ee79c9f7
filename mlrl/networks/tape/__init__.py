"""Kernel replay: record the kernels that a function runs, and then run only those.

A small network spends its time on calls rather than arithmetic: modules, autograd, views and allocations. A
recording has none of them, because every value stays at one address. The results are bit-identical.
"""

from mlrl.networks.tape.recording import random_like
from mlrl.networks.tape.tape import Tape, recordable

__all__ = ["Tape", "random_like", "recordable"]
