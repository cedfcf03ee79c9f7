# The space that `mlrl sweep trainer=bc` searches when it is given none. Add the recording and the game.
overrides: [trainer=bc]
space:
  trainer.learning_rate: tag(log, interval(1e-4, 1e-2))
  trainer.batch_size: choice(64, 128, 256, 512)
  network.hidden_units: choice(32, 64, 128, 256)
