# The default sweep's settings to try on top of the general recipe, and its space.
# `python benchmarks/search_replay.py --write` makes this file.
trainers:
- ppo
- poca
space:
  trainer.learning_rate: tag(log, interval(1e-4, 1e-2))
  trainer.target_kl: tag(log, interval(0.004, 0.1))
  trainer.beta: tag(log, interval(3e-4, 0.1))
  trainer.num_epoch: choice(3, 6, 10)
  trainer.lambd: choice(auto, 0.7, 0.95)
  reward_signal.extrinsic.gamma: choice(auto, 0.9, 0.97, 0.995)
settings:
- trainer.target_kl: 0.069
  trainer.beta: 0.02
  trainer.num_epoch: 10
  trainer.lambd: auto
  reward_signal.extrinsic.gamma: 0.97
- trainer.target_kl: 0.046
  trainer.beta: 0.00099
  trainer.num_epoch: 10
  trainer.lambd: auto
  reward_signal.extrinsic.gamma: 0.97
- trainer.target_kl: 0.022
  trainer.beta: 0.1
  trainer.num_epoch: 10
  trainer.lambd: auto
  reward_signal.extrinsic.gamma: auto
- trainer.target_kl: 0.019
  trainer.beta: 0.037
  trainer.num_epoch: 6
  trainer.lambd: 0.95
  reward_signal.extrinsic.gamma: 0.97
