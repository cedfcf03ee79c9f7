trainers: [ppo, poca]
space:
  trainer.learning_rate: tag(log, interval(1e-4, 1e-2))
  trainer.target_kl: tag(log, interval(0.004, 0.1))
  trainer.beta: tag(log, interval(3e-4, 0.1))
  trainer.num_epoch: choice(3, 6, 10)
  trainer.lambd: choice(auto, 0.7, 0.95)
  reward_signal.extrinsic.gamma: choice(auto, 0.9, 0.97, 0.995)
settings:
  - {trainer.target_kl: 0.05}
  - {trainer.target_kl: 0.01}
  - {trainer.beta: 0.03}
