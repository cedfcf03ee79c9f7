"""Turns Hydra config files and overrides into `JobSettings`.

Data moves one way: `overrides`, `hydra_keys` and `groups` read the command line and the files, `layers`
merges them, and `compose` adds what `tuned` and `recipe` supply and validates the result. `keys` and
`reference` list the settings for completion and for the manual.
"""
