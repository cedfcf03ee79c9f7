"""Built-in NumPy tasks, modeled on Unity's example environments. Each is a `Simulation`."""
