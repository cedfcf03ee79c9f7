"""Playing a game: the collector, running episodes, sources of transitions and fixed policies."""
