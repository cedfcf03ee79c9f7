extrinsic: {}
