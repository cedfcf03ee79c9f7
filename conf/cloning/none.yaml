# @package _global_
cloning: null
