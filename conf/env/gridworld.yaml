name: gridworld
