env:
  agents: 64
trainer:
  max_steps: 200_000
  summary_freq: 20_000
  buffer_size: 2048
  batch_size: 512
  num_epoch: 3
  learning_rate: 3.0e-3
  learning_rate_schedule: constant
  beta: 0.02
  shared_critic: true
network:
  hidden_units: 64
  normalize: true
reward_signal:
  extrinsic:
    gamma: 0.97
  curiosity:
    gamma: 0.95
    strength: 2.0
    forward_share: 0.95
    learning_rate: 6.0e-3
    network: {hidden_units: 32, num_layers: 1, normalize: true}
if_used:
  reward_signal.rnd:
    gamma: 0.95
    strength: 0.4
    learning_rate: 3.0e-3
    network: {hidden_units: 32, normalize: true}
  reward_signal.gail:
    gamma: 0.9
    strength: 0.05
    learning_rate: 3.0e-3
    use_actions: true
    network: {hidden_units: 32, normalize: true}
  cloning:
    steps: 50_000
    batch_size: 64
    num_epoch: 16
    samples_per_update: 256
