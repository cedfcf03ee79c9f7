"""Files, text, clocks, processes and signals. Nothing here knows about reinforcement learning."""
