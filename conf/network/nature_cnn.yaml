name: nature_cnn
vis_encode_type: nature_cnn
