env:
  num_envs: 16
trainer:
  max_steps: 150_000
  summary_freq: 9600
  buffer_size: 3200
  batch_size: 200
  num_epoch: 8
  learning_rate: 3.0e-3
  beta: 0
  clip_value: false
network:
  hidden_units: 64
  normalize: true
reward_signal:
  extrinsic:
    gamma: 0.92
eval:
  episodes: 64 # Its return depends mostly on where it starts.
