"""Run folders and their records. Nothing here imports torch."""
