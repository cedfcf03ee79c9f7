env:
  agents: 64
trainer:
  max_steps: 80_000
  summary_freq: 10_000
  buffer_size: 2048
  batch_size: 256
  num_epoch: 2
  learning_rate: 4.0e-3
  learning_rate_schedule: constant
  beta: 0.01
  shared_critic: true
network:
  hidden_units: 64
  normalize: true
reward_signal:
  extrinsic:
    gamma: 0.97
  curiosity:
    gamma: 0.97
    strength: 0.05
    network: {hidden_units: 32, normalize: true}
if_used:
  reward_signal.rnd:
    gamma: 0.97
    strength: 0.02
    learning_rate: 3.0e-4
    network: {hidden_units: 32, normalize: true}
  reward_signal.gail:
    gamma: 0.97
    strength: 0.02
    learning_rate: 3.0e-3
    use_actions: true
    network: {hidden_units: 32, normalize: true}
  cloning:
    steps: 50_000
    batch_size: 64
    num_epoch: 16
    samples_per_update: 256
