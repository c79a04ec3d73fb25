cluster_name: large
slurm_version: 24.05
