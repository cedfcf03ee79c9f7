env:
  num_envs: 10
trainer:
  max_steps: 20_000
  summary_freq: 2000
  steps_per_update: 8
  learning_rate: 5.0e-3
  tau: 0.04
  init_entcoef: 0.2
network:
  hidden_units: 64
reward_signal:
  extrinsic:
    gamma: 0.98
