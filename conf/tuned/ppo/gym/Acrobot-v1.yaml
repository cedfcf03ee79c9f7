env:
  num_envs: 16
trainer:
  max_steps: 150_000
  summary_freq: 10_000
  buffer_size: 2048
  batch_size: 256
  num_epoch: 6
  learning_rate: 2.0e-3
  beta: 0
  lambd: 0.94
  clip_value: false
network:
  hidden_units: 64
  normalize: true
