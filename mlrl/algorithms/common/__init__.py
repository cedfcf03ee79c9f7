"""What several algorithms share: gradient steps, replay buffers and scheduled rates."""
