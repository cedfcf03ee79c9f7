name: cnn
vis_encode_type: simple
