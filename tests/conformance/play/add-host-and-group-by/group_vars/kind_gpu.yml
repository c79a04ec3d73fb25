kind: gpu
