- import_tasks: server.yml
  when: slurmforge.slurm.database.is_managed
