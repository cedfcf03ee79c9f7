"""Storage for rollouts, replay buffers and demonstrations, and the returns computed from it."""
