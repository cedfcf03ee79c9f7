# PPO and POCA on any game that has no file of its own.
trainer:
  summary_freq: 10_000
  buffer_size: 1024
  batch_size: 256
  num_epoch: 6
  learning_rate: 1.0e-3
  beta: 3.0e-3
  clip_value: false
network:
  hidden_units: 64
  normalize: true
