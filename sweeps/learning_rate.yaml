# The setting that matters most, for any trainer.
space:
  trainer.learning_rate: tag(log, interval(1e-5, 1e-2))
trials: 16
