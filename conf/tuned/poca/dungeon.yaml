env:
  agents: 192
trainer:
  max_steps: 80_000
  summary_freq: 10_000
  buffer_size: 2048
  batch_size: 512
  learning_rate: 3.0e-3
  beta: 0.003
network:
  hidden_units: 32
reward_signal:
  extrinsic:
    gamma: 0.95
