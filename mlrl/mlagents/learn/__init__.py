"""The command line of `mlagents-learn`: its flags, the runs that they ask for, and their names in messages."""
