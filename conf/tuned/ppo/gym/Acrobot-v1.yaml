# Until the first swing-up every reward is -1. Scaled advantages are then the critic's error, and teach keeping still.
env:
  num_envs: 16
trainer:
  max_steps: 100_000
  summary_freq: 10_000
  buffer_size: 2048
  batch_size: 256
  num_epoch: 6
  learning_rate: 1.0e-3
  beta: 1.0e-3
  lambd: 0.94
  clip_value: false
  normalize_advantage: false
network:
  hidden_units: 64
reward_signal:
  extrinsic:
    strength: 0.02
eval:
  episodes: 32
