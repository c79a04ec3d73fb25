- import_tasks: server.yml
  when: slurmforge.runs_database
