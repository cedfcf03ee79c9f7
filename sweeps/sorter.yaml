# The ablation's other arm is tuned with `mlrl sweep sorter network.entity_encode_type=flat`.
overrides: [trainer=ppo, env=sorter, curriculum=sorter, eval.episodes=50, seed=101]
space:
  trainer.learning_rate: choice(1.5e-3, 3e-3, 6e-3)
trial_steps: 12_000
sampler: grid
objective: auc
confirm_seeds: 0
