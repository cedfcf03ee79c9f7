# Which ball to train with, for a policy that must balance balls of any size.
# Trials train on their own parameters, and all are scored on those of eval.parameters.
overrides:
  - trainer=ppo
  - env=3dball
  - "eval.parameters.scale={sampler_type: uniform, sampler_parameters: {min_value: 0.5, max_value: 3}}"
space:
  curriculum.scale: interval(0.5, 3)
  curriculum.mass: tag(log, interval(0.3, 3))
trial_steps: 100_000
trials: 16
