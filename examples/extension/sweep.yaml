# mlrl sweep examples/extension/sweep.yaml
overrides:
  - env=corridor
  - trainer=elite
  - network=residual
  - reward_signal=[extrinsic,progress]
  - listener=[scores]
space:
  env.num_envs: choice(8, 16)
  trainer.elite_share: interval(0.1, 0.5)
  network.layer_norm: choice(true, false)
  reward_signal.progress.strength: tag(log, interval(0.1, 10))
trials: 10
