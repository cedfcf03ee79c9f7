# Added to general.yaml on Unity. Only a build without a window gets more than one player.
env:
  num_envs: auto
