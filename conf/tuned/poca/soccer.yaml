# With a higher lambda, more seeds settle on drawing their games.
env:
  agents: 512
trainer:
  max_steps: 250_000
  summary_freq: 20_000
  buffer_size: 2048
  batch_size: 512
  learning_rate: 5.0e-3
  beta: 0.02
  lambd: 0.7
  clip_value: false
  normalize_value: true
network:
  hidden_units: 32
  layer_norm: true
reward_signal:
  extrinsic:
    gamma: 0.95
self_play:
  swap_steps: 10_000
