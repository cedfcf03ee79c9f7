env:
  agents: 128
trainer:
  max_steps: 300_000
  summary_freq: 10_000
  buffer_size: 2048
  batch_size: 512
  num_epoch: 4
  learning_rate: 5.0e-3
  beta: 1.0e-3
network:
  hidden_units: 64
  normalize: true
reward_signal:
  extrinsic:
    gamma: 0.97
