env:
  num_envs: 8
trainer:
  max_steps: 100_000
  learning_rate: 1.0e-3
  target_update_interval: 64
network:
  hidden_units: 64
  num_layers: 1
  normalize: true
eval:
  interval: 10_000
