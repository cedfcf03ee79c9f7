# With no eval.opponents, the finalists play a round robin.
overrides: [trainer=poca, env=soccer, eval.episodes=100]
space:
  trainer.learning_rate: tag(log, interval(1e-3, 1e-2))
  trainer.beta: tag(log, interval(1e-3, 3e-2))
  self_play.save_steps: choice(5000, 20000, 50000)
  self_play.play_against_latest_model_ratio: interval(0.1, 0.9)
trials: 12
