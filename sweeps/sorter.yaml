# The ablation's other arm is tuned with `mlrl sweep sorter network.entity_encode_type=flat`.
overrides: [trainer=ppo, env=sorter, curriculum=sorter, eval.episodes=50]
space:
  trainer.learning_rate: choice(2e-3, 5e-3)
  trainer.beta: choice(0.003, 0.03)
sampler: grid
objective: auc
confirm_seeds: 0
