"""Compatibility with ML-Agents' `mlagents-learn`.

`config` reads its YAML files, `learn` applies its flags, and `translation` converts the result to mlrl's
settings. `output` writes its results folder, and `inference` implements `--inference`.
"""
