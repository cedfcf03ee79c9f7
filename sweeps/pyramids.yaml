# Run once for each arm of the ablation, as in `mlrl sweep pyramids 'reward_signal=[extrinsic,rnd]'`.
overrides: [trainer=ppo, env=pyramids, seed=100]
space:
  trainer.learning_rate: choice(1e-3, 2e-3, 4e-3)
  trainer.beta: choice(0.01, 0.03)
sampler: grid
objective: auc
confirm_seeds: 0
