"""Standing in for `mlagents-learn`: its configs as mlrl's, its results folder, and its inference mode."""
