# A wide search over fixed values of the usual PPO settings. The default sweep is far cheaper.
overrides: [trainer=ppo]
space:
  trainer.learning_rate: tag(log, interval(1e-4, 1e-2))
  trainer.batch_size: choice(128, 256, 512, 1024)
  trainer.buffer_size: choice(1024, 2048, 4096, 8192)
  trainer.num_epoch: range(3, 9)
  trainer.beta: tag(log, interval(1e-4, 3e-2))
  trainer.lambd: interval(0.85, 0.99)
  reward_signal.extrinsic.gamma: choice(0.95, 0.98, 0.99, 0.995)
