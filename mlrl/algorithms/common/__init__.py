"""What several algorithms share: gradient steps, replay, value targets, adaptation and the cloning loss."""
