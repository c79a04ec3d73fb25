gpu_type: h100
gpus_per_node: 8
gpu_gres: gpu:h100:8
cpus_per_node: 192
memory_mb: 2048000
slurm_node_config: { Sockets: 2, CoresPerSocket: 48, ThreadsPerCore: 2 }
