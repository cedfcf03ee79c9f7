# A whole group, with keys that apply only under one choice. Every trainer gets as many steps as PPO does.
overrides: [trainer=ppo, env=basic, tuned=none, trainer.max_steps=10000]
space:
  trainer: choice(ppo, dqn)
  trainer.learning_rate: tag(log, interval(1e-4, 1e-2))
  trainer=ppo:
    trainer.batch_size: 128
    trainer.buffer_size: choice(256, 512, 1024)
  trainer=dqn:
    trainer.n_step: range(1, 6)
trials: 20
