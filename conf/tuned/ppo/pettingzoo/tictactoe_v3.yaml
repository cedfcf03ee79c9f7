# Random play stays in the pool, since it reaches the positions that a good player never does.
env:
  num_envs: 128
trainer:
  max_steps: 80_000
  summary_freq: 8000
  buffer_size: 2048
  batch_size: 256
  num_epoch: 6
  learning_rate: 5.0e-3
  beta: 0.05
  lambd: 0.7
network:
  normalize: true
self_play:
  save_steps: 4000
  swap_steps: 500
  team_change: 2000
  window: 2
  play_against_latest_model_ratio: 0.25
  opponents: [random]
