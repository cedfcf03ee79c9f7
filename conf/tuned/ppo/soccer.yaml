env:
  agents: 1024
trainer:
  max_steps: 500_000
  summary_freq: 20_000
  buffer_size: 4096
  batch_size: 512
  learning_rate: 5.0e-3
  lambd: 0.9
network:
  hidden_units: 32
reward_signal:
  extrinsic:
    gamma: 0.95
self_play:
  swap_steps: 10_000
