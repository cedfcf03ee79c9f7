# PPO and POCA on any game that has no file of its own. No value here depends on a game's units.
trainer:
  summary_freq: 10_000
  time_horizon: 1000
  buffer_size: auto
  batch_size: auto
  num_epoch: 6
  learning_rate: auto
  lambd: auto
  beta: 3.0e-3
  epsilon_schedule: constant
  initial_std: 2.2
  clip_value: false
  normalize_value: true
  recompute_advantages: true
network:
  hidden_units: auto
  vis_encode_type: auto
  layer_norm: true
  normalize: true
  scale_free: true
reward_signal:
  extrinsic:
    gamma: auto
if_used:
  reward_signal.curiosity:
    gamma: 0.95
    forward_share: 0.95
    learning_rate: 3.0e-3
    network: {hidden_units: 32, num_layers: 1, normalize: true, scale_free: true}
  reward_signal.rnd:
    gamma: 0.95
    learning_rate: 3.0e-3
    network: {hidden_units: 32, normalize: true, scale_free: true}
  reward_signal.gail:
    network: {normalize: true}
