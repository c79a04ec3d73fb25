- name: Split the GPUs
  include_tasks: split.yml
  when: slurmforge.nvidia.mig is not none
