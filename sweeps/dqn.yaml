# The space that `mlrl sweep trainer=dqn` searches when it is given none.
overrides: [trainer=dqn, env=basic]
space:
  trainer.learning_rate: tag(log, interval(1e-4, 5e-3))
  trainer.batch_size: choice(64, 128, 256)
  trainer.steps_per_update: tag(log, interval(2, 32))
  trainer.target_update_interval: tag(log, int(interval(20, 1000)))
  trainer.n_step: choice(1, 3, 5)
  reward_signal.extrinsic.gamma: choice(0.95, 0.98, 0.99, 0.995)
