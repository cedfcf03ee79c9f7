# The steps before learning starts are what finds the far goal.
env:
  agents: 32
trainer:
  max_steps: 10_000
  summary_freq: 1000
  buffer_init_steps: 3000
  steps_per_update: 16
  learning_rate: 5.0e-3
  learning_rate_schedule: linear
  tau: 0.1
  init_entcoef: 0.02
  discrete_target_entropy: 0.05
network:
  hidden_units: 32
  num_layers: 1
reward_signal:
  extrinsic:
    gamma: 0.9
