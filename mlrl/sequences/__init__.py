"""Sequence models of text and time series: their data, network, trainer and evaluator."""
