"""Code that the Gymnasium and PettingZoo environments share."""
