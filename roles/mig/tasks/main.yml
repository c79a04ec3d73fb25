- name: Split the GPUs
  include_tasks: split.yml
  when: slurmforge.mig_lines is not none
