# The small goal is nearer, so the agents must go on exploring until they have found the large one.
env:
  agents: 32
trainer:
  max_steps: 30_000
  summary_freq: 2000
  buffer_size: 1024
  batch_size: 256
  learning_rate: 3.0e-3
  beta: 0.02
network:
  hidden_units: 32
  num_layers: 1
