# For the twelve platforms of Unity's scene. A short horizon suits a ball that falls within a second.
trainer:
  max_steps: 18_000
  summary_freq: 3000
  batch_size: 128
  steps_per_update: 12
  learning_rate: 5.0e-3
  learning_rate_schedule: linear
  tau: 0.05
  init_entcoef: 0.05
network:
  hidden_units: 64
  normalize: true
reward_signal:
  extrinsic:
    gamma: 0.95
