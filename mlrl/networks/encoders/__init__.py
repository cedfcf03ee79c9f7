"""The parts of a `Body` that encode images, entity lists and goals."""
