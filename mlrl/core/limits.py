"""Size limits on files, games and command lines. docs/limits.md states each one."""

MB = 1_000_000

CONFIG_BYTES = 1 * MB
CONFIG_VALUES = 50_000
CONFIG_DEPTH = 32
"""These three apply after YAML aliases are expanded, since a few aliases can stand for billions of values."""
OVERRIDE_CHARACTERS = 10_000

RECORD_BYTES = 20 * MB
"""Of run.json, summary.json or training_status.json, and of one line of metrics.jsonl or study.log."""
MODEL_BYTES = 500 * MB
TEXT_BYTES = 100 * MB
TABLE_BYTES = 20 * MB

MESSAGE_BYTES = 1000 * MB
"""Of one message from a game, and of one sensor's images in it once they are decoded."""
SENSOR_VALUES = 2**26
SENSOR_CHANNELS = 2**12
ACTIONS = 2**16
"""Continuous actions, branches and their choices together."""
DEMO_RECORD_BYTES = 300 * MB
DEMO_BYTES = 16_000 * MB
"""Of one recording, decoded."""

RUNS = 10_000
"""Trials of a sweep, or runs of a multirun."""
WORKERS = 1024
"""Runs at once."""
