# CPUs and memory are left out, so they are discovered.
gpu_type: a100
gpus_per_node: 4
