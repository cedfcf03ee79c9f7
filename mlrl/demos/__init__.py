"""Reads and writes Unity's `.demo` files, the demonstrations for behavioral cloning and GAIL."""

from mlrl.demos.demonstration import Demonstration
from mlrl.demos.experience import load_experience
from mlrl.demos.reader import read_demo
from mlrl.demos.writer import DemoWriter

__all__ = ["DemoWriter", "Demonstration", "load_experience", "read_demo"]
