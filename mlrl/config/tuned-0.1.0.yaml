# conf/tuned/ as mlrl 0.1.0 shipped it, for resuming the multiruns and sweeps of that release. Never edit it.
c51/gym/CartPole-v1:
  env: {num_envs: 8}
  trainer: {max_steps: 40000, learning_rate: 0.002, target_update_interval: 32, v_min: 0, v_max: 100}
  network: {hidden_units: 64, num_layers: 1, normalize: true}
  eval: {interval: 4000}
dqn/gym/Acrobot-v1:
  env: {num_envs: 8}
  trainer: {max_steps: 100000, learning_rate: 0.001, target_update_interval: 64}
  network: {hidden_units: 64, num_layers: 1, normalize: true}
  eval: {interval: 10000}
dqn/gym/CartPole-v1:
  env: {num_envs: 8}
  trainer: {max_steps: 40000, learning_rate: 0.002, target_update_interval: 32}
  network: {hidden_units: 64, num_layers: 1, normalize: true}
  eval: {interval: 4000}
dqn/gym/MountainCar-v0:
  env: {num_envs: 8}
  trainer: {max_steps: 100000, learning_rate: 0.003, target_update_interval: 64}
  network: {hidden_units: 64, num_layers: 1, normalize: true}
  eval: {interval: 10000}
dqn_simple/gym/CartPole-v1:
  env: {num_envs: 8}
  trainer: {max_steps: 40000, learning_rate: 0.002, target_update_interval: 32}
  network: {hidden_units: 64, num_layers: 1, normalize: true}
  eval: {interval: 4000}
poca/dungeon:
  env: {agents: 192}
  trainer: {max_steps: 80000, summary_freq: 10000, buffer_size: 2048, batch_size: 512, learning_rate: 0.01, beta: 0.03}
  network: {hidden_units: 32}
  reward_signal:
    extrinsic: {gamma: 0.95}
poca/soccer:
  env: {agents: 1024}
  trainer: {max_steps: 250000, summary_freq: 20000, buffer_size: 4096, batch_size: 512, learning_rate: 0.005,
    lambd: 0.9}
  network: {hidden_units: 32}
  reward_signal:
    extrinsic: {gamma: 0.95}
  self_play: {swap_steps: 10000}
ppo/3dball:
  env: {agents: 128}
  trainer: {max_steps: 200000, summary_freq: 16000, buffer_size: 8192, batch_size: 1024, learning_rate: 0.003,
    beta: 0, normalize_advantage: false}
  network: {hidden_units: 64, normalize: true}
  reward_signal:
    extrinsic: {gamma: 0.95}
ppo/3dball_hard:
  env: {agents: 128}
  trainer: {max_steps: 250000, summary_freq: 16000, buffer_size: 8192, batch_size: 1024, learning_rate: 0.006,
    beta: 0, normalize_advantage: false}
  network: {hidden_units: 64, normalize: true}
  reward_signal:
    extrinsic: {gamma: 0.95}
ppo/basic:
  env: {agents: 32}
  trainer: {max_steps: 30000, summary_freq: 2000, buffer_size: 1024, batch_size: 256, learning_rate: 0.003, beta: 0.02}
  network: {hidden_units: 32, num_layers: 1}
ppo/dungeon:
  env: {agents: 192}
  trainer: {max_steps: 80000, summary_freq: 10000, buffer_size: 2048, batch_size: 512, learning_rate: 0.003, beta: 0.003}
  network: {hidden_units: 32}
  reward_signal:
    extrinsic: {gamma: 0.95}
ppo/gridworld:
  env: {agents: 64}
  trainer: {max_steps: 80000, summary_freq: 10000, buffer_size: 2048, batch_size: 256, num_epoch: 3, learning_rate: 0.003,
    beta: 0.01}
  network: {hidden_units: 64, num_layers: 1}
  reward_signal:
    extrinsic: {gamma: 0.9}
ppo/gym/Acrobot-v1:
  env: {num_envs: 16}
  trainer: {max_steps: 100000, summary_freq: 10000, buffer_size: 2048, batch_size: 256, num_epoch: 6, learning_rate: 0.001,
    beta: 0.001, lambd: 0.94, clip_value: false, normalize_advantage: false}
  network: {hidden_units: 64}
  reward_signal:
    extrinsic: {strength: 0.02}
  eval: {episodes: 32}
ppo/gym/CartPole-v1:
  env: {num_envs: 16}
  trainer: {max_steps: 60000, summary_freq: 4000, buffer_size: 1024, batch_size: 256, num_epoch: 8, learning_rate: 0.002,
    beta: 0, lambd: 0.9, clip_value: false}
  network: {hidden_units: 64, normalize: true}
  reward_signal:
    extrinsic: {gamma: 0.98}
ppo/gym/Pendulum-v1:
  env: {num_envs: 16}
  trainer: {max_steps: 150000, summary_freq: 9600, buffer_size: 3200, batch_size: 200, num_epoch: 8, learning_rate: 0.003,
    beta: 0, clip_value: false}
  network: {hidden_units: 64, normalize: true}
  reward_signal:
    extrinsic: {gamma: 0.92}
  eval: {episodes: 64}
ppo/gym:
  env: {num_envs: 8}
  trainer: {summary_freq: 10000, buffer_size: 2048, batch_size: 256, num_epoch: 10, learning_rate: 0.001, beta: 0.001,
    clip_value: false}
  network: {hidden_units: 64, normalize: true}
ppo/hallway:
  env: {agents: 64}
  trainer: {max_steps: 40000, summary_freq: 10000, buffer_size: 2048, batch_size: 256, num_epoch: 3, learning_rate: 0.006,
    beta: 0.01}
  network:
    name: lstm
    hidden_units: 32
    num_layers: 1
    memory: {sequence_length: 16, memory_size: 64}
  reward_signal:
    extrinsic: {gamma: 0.95}
ppo/pettingzoo/tictactoe_v3:
  env: {num_envs: 128}
  trainer: {max_steps: 80000, summary_freq: 8000, buffer_size: 2048, batch_size: 256, num_epoch: 6, learning_rate: 0.005,
    beta: 0.05, lambd: 0.7}
  network: {normalize: true}
  self_play:
    save_steps: 4000
    swap_steps: 500
    team_change: 2000
    window: 2
    play_against_latest_model_ratio: 0.25
    opponents: [random]
ppo/pyramids:
  env: {agents: 64}
  trainer: {max_steps: 200000, summary_freq: 20000, buffer_size: 2048, batch_size: 512, num_epoch: 3, learning_rate: 0.003,
    learning_rate_schedule: constant, beta: 0.02, shared_critic: true}
  network: {hidden_units: 64, normalize: true}
  reward_signal:
    extrinsic: {gamma: 0.97}
    curiosity:
      gamma: 0.95
      strength: 2.0
      forward_share: 0.95
      learning_rate: 0.006
      network: {hidden_units: 32, num_layers: 1, normalize: true}
  if_used:
    reward_signal.rnd:
      gamma: 0.95
      strength: 0.4
      learning_rate: 0.003
      network: {hidden_units: 32, normalize: true}
    reward_signal.gail:
      gamma: 0.9
      strength: 0.05
      learning_rate: 0.003
      use_actions: true
      network: {hidden_units: 32, normalize: true}
    cloning: {steps: 50000, batch_size: 64, num_epoch: 16, samples_per_update: 256}
ppo/soccer:
  env: {agents: 1024}
  trainer: {max_steps: 500000, summary_freq: 20000, buffer_size: 4096, batch_size: 512, learning_rate: 0.005,
    lambd: 0.9}
  network: {hidden_units: 32}
  reward_signal:
    extrinsic: {gamma: 0.95}
  self_play: {swap_steps: 10000}
ppo/sorter:
  env: {agents: 64}
  trainer: {max_steps: 30000, summary_freq: 5000, buffer_size: 2048, batch_size: 256, num_epoch: 3, learning_rate: 0.006,
    beta: 0.01}
  network: {hidden_units: 32}
  reward_signal:
    extrinsic: {gamma: 0.9}
ppo/walljump:
  env: {agents: 128}
  trainer: {max_steps: 200000, summary_freq: 20000, buffer_size: 2048, batch_size: 512, num_epoch: 3, learning_rate: 0.006,
    beta: 0.01, shared_critic: true}
  network: {hidden_units: 64}
  reward_signal:
    extrinsic: {gamma: 0.98}
reinforce/gym/CartPole-v1:
  trainer: {max_steps: 40000, learning_rate: 0.005}
  network: {hidden_units: 64, num_layers: 1, normalize: true}
  eval: {interval: 2500}
reinforce_parallel/gym/CartPole-v1:
  trainer: {max_steps: 25000, learning_rate: 0.01}
  network: {hidden_units: 64, num_layers: 1, normalize: true}
  reward_signal:
    extrinsic: {gamma: 0.98}
  eval: {interval: 2500}
reinforce_simple/gym/CartPole-v1:
  trainer: {max_steps: 25000, learning_rate: 0.02}
  network: {hidden_units: 64, num_layers: 1, normalize: false}
  reward_signal:
    extrinsic: {gamma: 0.98}
  eval: {interval: 2500}
sac/3dball:
  trainer: {max_steps: 18000, summary_freq: 3000, batch_size: 128, steps_per_update: 12, learning_rate: 0.005,
    learning_rate_schedule: linear, tau: 0.05, init_entcoef: 0.05}
  network: {hidden_units: 64, normalize: true}
  reward_signal:
    extrinsic: {gamma: 0.95}
sac/basic:
  env: {agents: 32}
  trainer: {max_steps: 10000, summary_freq: 1000, buffer_init_steps: 3000, steps_per_update: 16, learning_rate: 0.005,
    learning_rate_schedule: linear, tau: 0.1, init_entcoef: 0.02, discrete_target_entropy: 0.05}
  network: {hidden_units: 32, num_layers: 1}
  reward_signal:
    extrinsic: {gamma: 0.9}
sac/gym/Pendulum-v1:
  env: {num_envs: 10}
  trainer: {max_steps: 20000, summary_freq: 2000, steps_per_update: 8, learning_rate: 0.005, tau: 0.04, init_entcoef: 0.2}
  network: {hidden_units: 64}
  reward_signal:
    extrinsic: {gamma: 0.98}
