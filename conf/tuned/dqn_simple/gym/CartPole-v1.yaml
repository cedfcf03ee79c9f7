# One-step targets carry a failure back by one step for each copy of the network, so copies are frequent.
env:
  num_envs: 8
trainer:
  max_steps: 80_000
  learning_rate: 5.0e-3
  target_update_interval: 16
network:
  hidden_units: 64
  num_layers: 1
  normalize: true
eval:
  interval: 4000
