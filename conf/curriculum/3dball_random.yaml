# A new ball for every episode, so that the policy does not count on one.
mass:
  sampler_type: uniform
  sampler_parameters: {min_value: 0.5, max_value: 10}
scale:
  sampler_type: uniform
  sampler_parameters: {min_value: 0.75, max_value: 1.5}
