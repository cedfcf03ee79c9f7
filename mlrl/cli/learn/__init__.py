"""The parts of `mlrl learn`, which `mlrl convert` shares."""
