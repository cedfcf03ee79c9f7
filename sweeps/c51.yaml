# The space that `mlrl sweep trainer=c51` searches when it is given none.
# The discount stays as it is, since trainer.v_min and trainer.v_max must hold the returns that it gives.
overrides: [trainer=c51, env=basic]
space:
  trainer.learning_rate: tag(log, interval(1e-4, 5e-3))
  trainer.batch_size: choice(64, 128, 256)
  trainer.steps_per_update: tag(log, interval(2, 32))
  trainer.target_update_interval: tag(log, int(interval(20, 1000)))
  trainer.n_step: choice(1, 3, 5)
