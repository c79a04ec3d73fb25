- import_tasks: ../../repository/tasks/install.yml
  vars:
    title: the NFS server
    packages: "{{ (package_names | default({})).get('nfs_server', slurmforge.package_names.nfs_server) }}"
  when: slurmforge.storage.serves_nfs

- name: Create the folder for the controllers' state
  file:
    path: "{{ item.path }}"
    state: directory
    owner: "{{ slurmforge.slurm_user }}"
    group: "{{ slurmforge.slurm_user }}"
    mode: "0755"
  loop: "{{ slurmforge.storage.exports | selectattr('is_state') | list }}"
  loop_control: { label: "{{ item.path }}" }

# `file` gives the parents that it makes the same group and mode, which would shut others out of them.
- name: Create the folders above those of a group
  file:
    path: "{{ item }}"
    state: directory
  loop: "{{ slurmforge.storage.exports | selectattr('gid') | map(attribute='path') | map('dirname') | unique | list }}"

- name: Create the shared folders
  file:
    path: "{{ item.path }}"
    state: directory
    group: "{{ item.gid or omit }}"
    mode: "{{ '2770' if item.gid else omit }}"
  loop: "{{ slurmforge.storage.exports | rejectattr('is_state') | list }}"
  loop_control: { label: "{{ item.path }}" }

- name: Create the folder for exports
  file:
    path: /etc/exports.d
    state: directory
    mode: "0755"

# A folder that leaves the inventory keeps its file, since a job may be using it.
- name: Export the folders
  copy:
    dest: "{{ item.file }}"
    mode: "0644"
    content: |
      # Managed by slurmforge.
      {% for client in item.clients %}
      {{ item.path }} {{ client }}
      {% endfor %}
  loop: "{{ slurmforge.storage.exports }}"
  loop_control: { label: "{{ item.path }}" }

- name: Run the NFS server
  slurmforge.builtin.current_service:
    name: nfs-server
    files: "{{ slurmforge.storage.exports | map(attribute='file') | list }}"
    reload: true
  when: slurmforge.storage.serves_nfs
