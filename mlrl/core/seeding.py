"""Independent random number generators, derived from a run's seed."""

import zlib

import numpy as np


def derive_seed(seed: int, *purpose: str | int) -> int:
    """A 31-bit seed for one purpose. Adding a purpose does not change the other seeds."""
    key = [zlib.crc32(str(part).encode()) for part in purpose]
    return int(np.random.SeedSequence(seed, spawn_key=key).generate_state(1)[0] >> 1)


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, *purpose))
