name: sequence
