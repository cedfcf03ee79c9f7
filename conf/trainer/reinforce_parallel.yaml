name: reinforce_parallel
