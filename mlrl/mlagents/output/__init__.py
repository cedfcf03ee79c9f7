"""The files that `mlagents-learn` writes in a results folder, which mlrl writes beside its own."""
