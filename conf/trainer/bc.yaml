# @package _global_
# Needs cloning.demo_path. Name an env to have the policy scored in it.
defaults:
  - override /env: none

trainer:
  name: bc
