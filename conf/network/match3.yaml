name: match3
vis_encode_type: match3
