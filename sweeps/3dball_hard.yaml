overrides: [trainer=ppo, env=3dball_hard, eval.episodes=20, seed=101]
space:
  trainer.learning_rate: choice(1.5e-3, 3e-3, 6e-3)
trial_steps: 250_000
sampler: grid
objective: auc
confirm_seeds: 0
