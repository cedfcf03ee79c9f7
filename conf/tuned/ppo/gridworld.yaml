env:
  agents: 64
trainer:
  max_steps: 80_000
  summary_freq: 10_000
  buffer_size: 2048
  batch_size: 256
  num_epoch: 3
  learning_rate: 3.0e-3
  beta: 1.0e-2
network:
  hidden_units: 64
  num_layers: 1
reward_signal:
  extrinsic:
    gamma: 0.9
