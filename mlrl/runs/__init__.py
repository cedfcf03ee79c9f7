"""Run folders: their layout, their typed records, and finding or replacing a run. No torch is imported."""
