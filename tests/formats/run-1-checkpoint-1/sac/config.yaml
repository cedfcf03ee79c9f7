trainer:
  name: sac
  max_steps: 96
  summary_freq: 48
  time_horizon: 64
  init_path: null
  steps_per_agent: false
  batch_size: 16
  buffer_size: 64
  buffer_init_steps: 0
  steps_per_update: 16.0
  reward_signal_steps_per_update: null
  save_replay_buffer: true
  learning_rate: 0.0003
  learning_rate_schedule: constant
  tau: 0.005
  init_entcoef: 1.0
  continuous_target_entropy: -1.0
  discrete_target_entropy: 0.2
network:
  name: mlp
  hidden_units: 4
  num_layers: 1
  normalize: false
  vis_encode_type: simple
  entity_encode_type: attention
  goal_conditioning_type: hyper
  deterministic: false
  memory: null
reward_signal:
  extrinsic:
    gamma: 0.99
    strength: 1.0
cloning: null
self_play: null
env:
  name: 3dball
  num_envs: 1
  agents: 2
curriculum: {}
behaviors: {}
seed: 0
device: auto
precision: float32
run:
  id: sac
  root: outputs
  resume: false
  force: false
  init_from: null
  reset: []
  checkpoint_interval: 500000
  checkpoint_per_agent: false
  checkpoint_minutes: 10.0
  keep_checkpoints: 1
  ship: best
  unlisted_behaviors: train
  refused_behaviors: {}
  game_logs: logs
  threads: null
  workers: 1
  scheduler: null
eval:
  interval: null
  episodes: 2
  max_steps: 20
  deterministic: null
  parameters: {}
  opponents: []
stop:
  score: null
  patience: null
  minutes: null
listener: {}
tracking:
  name: none
  uri: null
  experiment: mlrl
tuned: none
