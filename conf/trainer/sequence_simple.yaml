name: sequence_simple
