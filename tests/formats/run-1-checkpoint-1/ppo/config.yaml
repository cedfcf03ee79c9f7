trainer:
  name: ppo
  max_steps: 96
  summary_freq: 48
  time_horizon: 64
  init_path: null
  steps_per_agent: false
  batch_size: 16
  buffer_size: 32
  num_epoch: 1
  learning_rate: 0.0003
  learning_rate_schedule: linear
  beta: 0.005
  beta_schedule: null
  epsilon: 0.2
  epsilon_schedule: null
  lambd: 0.95
  shared_critic: false
  clip_value: true
  normalize_advantage: true
  max_grad_norm: null
network:
  name: mlp
  hidden_units: 4
  num_layers: 1
  normalize: true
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
curriculum:
  gravity:
    lessons:
    - name: Moon
      value: 1.62
      completion_criteria:
        behavior: null
        measure: reward
        threshold: 10.0
        below: false
        min_lesson_length: 50
        signal_smoothing: true
        require_reset: false
    - name: Earth
      value: 9.81
      completion_criteria:
        behavior: null
        measure: progress
        threshold: 0.5
        below: false
        min_lesson_length: 0
        signal_smoothing: true
        require_reset: false
    - name: Heavy
      value:
        sampler_type: uniform
        sampler_parameters:
          min_value: 9.81
          max_value: 19.62
      completion_criteria: null
behaviors: {}
seed: 0
device: auto
precision: float32
run:
  id: ppo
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
