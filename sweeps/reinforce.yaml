# The space that `mlrl sweep trainer=reinforce` searches when it is given none.
overrides: [trainer=reinforce, env=basic]
space:
  trainer.learning_rate: tag(log, interval(3e-4, 3e-2))
  trainer.batch_size: choice(128, 256, 512, 1024)
  trainer.beta: tag(log, interval(1e-4, 3e-2))
  reward_signal.extrinsic.gamma: choice(0.95, 0.98, 0.99, 0.995)
