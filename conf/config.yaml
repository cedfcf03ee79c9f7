# Each group picks a kind. Its keys and their defaults live in the settings classes: `mlrl --cfg job` lists them.
defaults:
  - env: 3dball
  - trainer: ppo # After env, which a trainer may override.
  - network: mlp
  - reward_signal: [extrinsic]
  - cloning: none
  - self_play: none
  - curriculum: none
  - tracking: mlflow
  - _self_

seed: 0
tuned: auto
