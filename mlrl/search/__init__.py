"""Many runs at once: multirun and hyperparameter sweeps."""
