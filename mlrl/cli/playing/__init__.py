"""Playing a game without learning, for the commands `eval`, `demo record`, `check` and `doctor RUN`."""
