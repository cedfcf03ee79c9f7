# The ablation's other arm is tuned with `mlrl sweep walljump curriculum=none`.
overrides: [trainer=ppo, env=walljump, curriculum=walljump, eval.episodes=50, seed=101]
space:
  trainer.learning_rate: choice(3e-3, 6e-3, 1.2e-2)
trial_steps: 160_000
sampler: grid
objective: auc
confirm_seeds: 0
