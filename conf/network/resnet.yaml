name: resnet
vis_encode_type: resnet
