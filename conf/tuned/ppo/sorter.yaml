env:
  agents: 64
trainer:
  max_steps: 30_000
  summary_freq: 5000
  buffer_size: 2048
  batch_size: 256
  num_epoch: 3
  learning_rate: 6.0e-3
  beta: 1.0e-2
network:
  hidden_units: 32
reward_signal:
  extrinsic:
    gamma: 0.9
