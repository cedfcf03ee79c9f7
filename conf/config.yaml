# Each group picks a kind. Its keys and their defaults live in the settings classes: `mlrl --cfg job` lists them.
defaults:
  - trainer: ppo
  - network: mlp
  - reward_signal: [extrinsic]
  - curriculum: none
  - env: 3dball
  - tracking: mlflow
  - _self_

seed: 0
tuned: auto
