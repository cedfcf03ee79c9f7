# DQN on any game that has no file of its own. No value here depends on a game's units.
trainer:
  normalize_value: true
network:
  vis_encode_type: auto
  normalize: true
  scale_free: true
