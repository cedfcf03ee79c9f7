# The space that `mlrl sweep trainer=sac` searches when it is given none.
overrides: [trainer=sac]
space:
  trainer.learning_rate: tag(log, interval(1e-4, 5e-3))
  trainer.batch_size: choice(64, 128, 256)
  trainer.steps_per_update: tag(log, interval(2, 32))
  trainer.tau: tag(log, interval(2e-3, 5e-2))
  trainer.init_entcoef: tag(log, interval(0.01, 1))
  reward_signal.extrinsic.gamma: choice(0.95, 0.98, 0.99, 0.995)
