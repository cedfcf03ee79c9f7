env:
  agents: 64
trainer:
  max_steps: 40_000
  summary_freq: 10_000
  buffer_size: 2048
  batch_size: 256
  num_epoch: 3
  learning_rate: 6.0e-3
  beta: 1.0e-2
network:
  name: lstm
  hidden_units: 32
  num_layers: 1
  memory: {sequence_length: 16, memory_size: 64}
reward_signal:
  extrinsic:
    gamma: 0.95
