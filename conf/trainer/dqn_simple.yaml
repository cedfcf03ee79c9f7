name: dqn_simple
