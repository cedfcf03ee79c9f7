# For any Gymnasium id that has no file of its own. Their rewards are far larger than Unity's.
env:
  num_envs: 8
trainer:
  summary_freq: 10_000
  buffer_size: 2048
  batch_size: 256
  num_epoch: 10
  learning_rate: 1.0e-3
  beta: 1.0e-3
  clip_value: false
network:
  hidden_units: 64
  normalize: true
