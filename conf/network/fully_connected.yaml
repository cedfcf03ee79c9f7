name: fully_connected
vis_encode_type: fully_connected
