"""Tasks simulated in NumPy, after Unity's example environments. Each is a `Simulation`."""
