cluster_name: lab

# Both controllers mount this folder from the lab's NAS.
slurm_state_dir: /shared/slurm-state

slurm_partitions:
  training:    { hosts: gpu_h100, MaxTime: 168:00:00, Default: yes }
  processing:  { hosts: gpu_a100, MaxTime: 24:00:00 }
  interactive: { hosts: "gpu_a100[0:1]", MaxTime: 04:00:00 }

slurm_config:
  # The backup takes over after this many seconds. Slurm's default is 120.
  SlurmctldTimeout: 20

cluster_users:
  user1: { uid: 2001, full_name: First example user }
  user2: { uid: 2002, full_name: Second example user }
