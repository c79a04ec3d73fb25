- import_tasks: ../../repository/tasks/nvidia.yml

- import_tasks: install.yml
  when: slurmforge.nvidia.installs_driver

- import_tasks: keep.yml
  when: slurmforge.nvidia.driver is not none

- import_tasks: cuda.yml
  when: slurmforge.nvidia.cuda is not none
