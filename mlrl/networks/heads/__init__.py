"""Policies with other output layers than those of `Policy`."""
