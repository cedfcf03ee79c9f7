"""Fits saved weights to a game with more observations or actions, so that the policy acts as it did.

Each input and output of a layer gets a label that says what it stands for. Saved weights move to the place
that now has their label, and the other places get values that change nothing.
"""
