env:
  agents: 128
trainer:
  max_steps: 200_000
  summary_freq: 20_000
  buffer_size: 2048
  batch_size: 512
  num_epoch: 3
  learning_rate: 6.0e-3
  beta: 1.0e-2
  shared_critic: true
network:
  hidden_units: 64
reward_signal:
  extrinsic:
    gamma: 0.98
