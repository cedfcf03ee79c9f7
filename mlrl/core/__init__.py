"""The types that every other package speaks. Nothing here imports torch."""
