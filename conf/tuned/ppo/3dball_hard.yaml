# `mlrl sweep 3dball_hard` chose the learning rate.
env:
  agents: 128
trainer:
  max_steps: 250_000
  summary_freq: 16_000
  buffer_size: 8192
  batch_size: 1024
  learning_rate: 6.0e-3
  beta: 0
  normalize_advantage: false
network:
  hidden_units: 64
  normalize: true
reward_signal:
  extrinsic:
    gamma: 0.95
