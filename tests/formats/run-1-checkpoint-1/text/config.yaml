trainer:
  name: sequence
  max_steps: 64
  summary_freq: 50000
  time_horizon: 64
  init_path: null
  steps_per_agent: false
  batch_size: 16
  sequence_length: 64
  embedding_size: 32
  learning_rate: 0.005
  learning_rate_schedule: linear
  max_grad_norm: 1.0
network:
  name: mlp
  hidden_units: 4
  num_layers: 1
  normalize: false
  vis_encode_type: simple
  entity_encode_type: attention
  goal_conditioning_type: hyper
  deterministic: false
  memory:
    sequence_length: 4
    memory_size: 4
reward_signal:
  extrinsic:
    gamma: 0.99
    strength: 1.0
cloning: null
self_play: null
env:
  name: text
  num_envs: 1
  held_out: 0.1
  path: text.txt
curriculum: {}
behaviors: {}
seed: 0
device: auto
precision: float32
run:
  id: text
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
  episodes: 20
  max_steps: 10000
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
