- name: Create the folder for the controllers' state
  file:
    path: "{{ slurmforge.state_share.path }}"
    state: directory
    owner: slurm
    group: slurm
    mode: "0755"

- when: not slurmforge.testbed
  block:
    - name: Create the folder for exports
      file:
        path: /etc/exports.d
        state: directory
        mode: "0755"

    - name: Export the state to the controllers
      copy:
        dest: /etc/exports.d/slurm-state.exports
        mode: "0644"
        content: |
          # Managed by slurmforge.
          {% for address in slurmforge.state_share.clients %}
          {{ slurmforge.state_share.path }} {{ address }}(rw,sync,no_subtree_check)
          {% endfor %}
      register: state_server_exports

    - name: Run the NFS server
      systemd:
        name: nfs-server
        state: "{{ 'reloaded' if state_server_exports is changed else 'started' }}"
        enabled: true
