dumps: "{{ slurmforge.dumps }}"
dumps_folder: /var/backups/slurm-accounting
dumps_home: /var/lib/slurm-dumps
