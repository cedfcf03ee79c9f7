trainer:
  max_steps: 25_000
  learning_rate: 1.0e-2
network:
  hidden_units: 64
  num_layers: 1
  normalize: true
reward_signal:
  extrinsic:
    gamma: 0.98
eval:
  interval: 2500
