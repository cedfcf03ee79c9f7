# Run once for each arm of the ablation, as in `mlrl sweep pyramids 'reward_signal=[extrinsic,rnd]'`.
overrides: [trainer=ppo, env=pyramids, eval.episodes=50, seed=101]
space:
  trainer.learning_rate: choice(1.5e-3, 3e-3, 6e-3)
trial_steps: 160_000
sampler: grid
objective: auc
confirm_seeds: 0
