overrides: [trainer=ppo, env=3dball]
space:
  trainer.learning_rate: tag(log, interval(1e-5, 1e-2))
trials: 40
