# A wide search over fixed values of the usual POCA settings. The default sweep is far cheaper.
overrides: [trainer=poca]
space:
  trainer.learning_rate: tag(log, interval(1e-4, 1e-2))
  trainer.batch_size: choice(256, 512, 1024)
  trainer.buffer_size: choice(2048, 4096, 8192)
  trainer.num_epoch: range(2, 7)
  trainer.beta: tag(log, interval(1e-3, 5e-2))
  trainer.lambd: interval(0.8, 0.99)
  reward_signal.extrinsic.gamma: choice(0.9, 0.95, 0.98, 0.99)
