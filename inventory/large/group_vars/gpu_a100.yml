gpu_type: a100
gpus_per_node: 8
gpu_gres: gpu:a100:8
cpus_per_node: 128
memory_mb: 1024000
slurm_node_config: { Sockets: 2, CoresPerSocket: 64, ThreadsPerCore: 1 }
