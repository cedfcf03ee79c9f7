# Added to general.yaml on Gymnasium, where each copy of the game has a single agent.
env:
  num_envs: 8
