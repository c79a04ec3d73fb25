- name: Tune MariaDB for slurmdbd
  template:
    src: slurm.cnf.j2
    dest: "{{ database_folder }}/90-slurm.cnf"
    mode: "0644"
  register: database_tuning

# It ignores a commit that fails, so a record that it has acknowledged would be lost.
- name: Stop slurmdbd while MariaDB restarts
  systemd:
    name: slurmdbd
    state: stopped
  when: database_tuning is changed and slurmforge.slurm.database.is_in_use

- name: Run MariaDB
  systemd:
    name: mariadb
    state: "{{ 'restarted' if database_tuning is changed else 'started' }}"
    enabled: true

- name: Start slurmdbd again
  systemd:
    name: slurmdbd
    state: started
  when: database_tuning is changed and slurmforge.slurm.database.is_in_use

# slurmdbd could create it, but with the client library of MariaDB 11.8.9 it then dies.
- name: Create the accounting database
  mysql_db:
    name: "{{ slurmforge.slurm.database.name }}"

- name: Create slurmdbd's database user
  mysql_user:
    name: "{{ slurmforge.slurm.database.user }}"
    host: localhost
    password: "{{ slurmforge.slurm.database.password }}"
    priv: "{{ {slurmforge.slurm.database.name ~ '.*': 'ALL'} }}"
    append_privs: true
