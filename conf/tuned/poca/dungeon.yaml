env:
  agents: 192
trainer:
  max_steps: 80_000
  summary_freq: 10_000
  buffer_size: 2048
  batch_size: 512
  learning_rate: 1.0e-2
  beta: 0.03
network:
  hidden_units: 32
reward_signal:
  extrinsic:
    gamma: 0.95
