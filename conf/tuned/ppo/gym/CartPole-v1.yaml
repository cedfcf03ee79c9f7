env:
  num_envs: 16
trainer:
  max_steps: 60_000
  summary_freq: 4000
  buffer_size: 1024
  batch_size: 256
  num_epoch: 8
  learning_rate: 2.0e-3
  beta: 0
  lambd: 0.9
  clip_value: false
network:
  hidden_units: 64
  normalize: true
reward_signal:
  extrinsic:
    gamma: 0.98
