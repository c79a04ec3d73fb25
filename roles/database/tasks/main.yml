- name: Tune MariaDB for slurmdbd
  template:
    src: slurm.cnf.j2
    dest: "{{ database_folder }}/90-slurm.cnf"
    mode: "0644"
  register: database_tuning

- name: Run MariaDB
  systemd:
    name: mariadb
    state: "{{ 'restarted' if database_tuning is changed else 'started' }}"
    enabled: true

# slurmdbd creates the database itself.
- name: Create slurmdbd's database user
  mysql_user:
    name: "{{ slurmforge.database.user }}"
    host: localhost
    password: "{{ slurmforge.database.password }}"
    priv: "{{ {slurmforge.database.name ~ '.*': 'ALL'} }}"
    append_privs: true
