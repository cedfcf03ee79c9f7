# @package _global_
self_play: null
