"""Many runs from one command: multiruns, and sweeps that confirm their winner."""
