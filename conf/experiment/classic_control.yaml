# @package _global_
# A study of PPO against DQN on three games: mlrl +experiment=classic_control run.workers=2
defaults:
  - override /env: gym

trainer:
  max_steps: 100_000 # The same for both trainers, whatever their tuned settings say.
eval:
  interval: 10_000

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env.id: CartPole-v1,Acrobot-v1,MountainCar-v0
      trainer: ppo,dqn
      seed: 1,2,3,4,5
