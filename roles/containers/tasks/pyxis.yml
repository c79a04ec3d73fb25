- name: Create the folder for Slurm's plugins
  file:
    path: /etc/slurm/plugstack.conf.d
    state: directory
    mode: "0755"

- name: Read which plugins Slurm loads
  lineinfile:
    path: /etc/slurm/plugstack.conf
    regexp: ^\s*include\s+/etc/slurm/plugstack\.conf\.d/\*
    state: absent
  check_mode: true
  diff: false
  changed_when: false
  register: containers_includes

# The site's own pattern may be wider, and stays.
- name: Make Slurm read that folder
  lineinfile:
    path: /etc/slurm/plugstack.conf
    line: include /etc/slurm/plugstack.conf.d/*.conf
    create: true
    mode: "0644"
  when: containers_includes.found | default(0) == 0

# slurmd is then older than one of its files, and is restarted.
- name: Load pyxis
  copy:
    dest: /etc/slurm/plugstack.conf.d/pyxis.conf
    mode: "0644"
    content: |
      # Managed by slurmforge. Change pyxis_version in the inventory, not this file.
      required {{ containers_pyxis.plugin }}
