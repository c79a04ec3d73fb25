gpu_type: h100
gpus_per_node: 8
gpu_gres: gpu:h100:8
cpus_per_node: 192
memory_mb: 2048000
