name: reinforce_simple
