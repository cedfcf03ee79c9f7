# The ablation's other arm is tuned with `mlrl sweep gridworld env.hide_goal=true`.
overrides: [trainer=ppo, env=gridworld, eval.episodes=50, seed=101]
space:
  trainer.learning_rate: choice(1.5e-3, 3e-3, 6e-3)
trial_steps: 20_000
sampler: grid
objective: auc
confirm_seeds: 0
