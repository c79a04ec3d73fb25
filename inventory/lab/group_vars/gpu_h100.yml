# CPUs and memory are left out, so they are discovered.
gpu_type: h100
gpus_per_node: 8
