"""The command line of `mlagents-learn`: its flags, the runs they ask for, and their names in messages."""
