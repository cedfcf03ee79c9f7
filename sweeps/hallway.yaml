# The ablation's other arm is tuned with `mlrl sweep hallway network.memory=null`.
overrides: [trainer=ppo, env=hallway, eval.episodes=50]
space:
  trainer.learning_rate: choice(2e-3, 5e-3)
  trainer.beta: choice(0.003, 0.03)
sampler: grid
objective: auc
confirm_seeds: 0
