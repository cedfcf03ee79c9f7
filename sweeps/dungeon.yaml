# PPO is tuned alike, with `mlrl sweep dungeon trainer=ppo`.
overrides: [trainer=poca, env=dungeon, seed=101, eval.episodes=300]
space:
  trainer.learning_rate: choice(3e-3, 1e-2)
  trainer.beta: choice(0.003, 0.03)
sampler: grid
objective: score
confirm_seeds: 0
