trainer:
  max_steps: 40_000
  learning_rate: 5.0e-3
network:
  hidden_units: 64
  num_layers: 1
  normalize: true
eval:
  interval: 2500
