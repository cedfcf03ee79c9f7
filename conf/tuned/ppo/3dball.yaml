# Only an episode's first seconds are hard, so many platforms are needed to meet the rare bad starts.
env:
  agents: 192
trainer:
  max_steps: 80_000
  summary_freq: 8000
  buffer_size: 3072
  batch_size: 512
  learning_rate: 8.0e-3
  beta: 0
  normalize_advantage: false
network:
  hidden_units: 32
  normalize: true
reward_signal:
  extrinsic:
    gamma: 0.95
