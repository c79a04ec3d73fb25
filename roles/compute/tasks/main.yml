- name: Create slurmd's spool folder
  file:
    path: "{{ slurmforge.slurm.spool_dir }}"
    state: directory
    owner: root
    group: root
    mode: "0755"
  when: not slurmforge.is_as_found
