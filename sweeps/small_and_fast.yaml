# Two objectives: the networks that score best for the time that they take to train.
overrides: [trainer=ppo, env=3dball]
space:
  network.hidden_units: choice(16, 32, 64, 128)
  network.num_layers: range(1, 4)
  trainer.num_epoch: range(2, 7)
objective: [score, seconds]
trial_steps: 60_000
trials: 20
