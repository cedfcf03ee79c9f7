env:
  num_envs: 8
trainer:
  max_steps: 40_000
  learning_rate: 2.0e-3
  target_update_interval: 32
network:
  hidden_units: 64
  num_layers: 1
  normalize: true
eval:
  interval: 4000
