# Two, three or four tiles in each episode. Score on more with eval.parameters.num_tiles.
num_tiles:
  sampler_type: uniform
  sampler_parameters: {min_value: 2, max_value: 5}
