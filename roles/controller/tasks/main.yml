- name: Give Slurm its state folder
  file:
    path: "{{ slurmforge.slurm.state_dir }}"
    state: directory
    owner: "{{ slurmforge.slurm_user }}"
    group: "{{ slurmforge.slurm_user }}"
    mode: "0755"
  when: not slurmforge.is_as_found

- name: Create the folders for slurmctld's start-up check
  file:
    path: "{{ item }}"
    state: directory
    mode: "0755"
  loop: [/usr/local/libexec, /etc/systemd/system/slurmctld.service.d]

- name: Install slurmctld's start-up check
  copy:
    src: slurmforge-check-state.sh
    dest: /usr/local/libexec/slurmforge-check-state
    mode: "0755"

- name: Keep job records flowing after a takeover
  copy:
    src: slurmforge-takeover.sh
    dest: /usr/local/libexec/slurmforge-takeover
    mode: "0755"
  notify: Set the takeover's trigger

- name: Make slurmctld wait for its state
  copy:
    dest: /etc/systemd/system/slurmctld.service.d/slurmforge.conf
    mode: "0644"
    content: |
      # Managed by slurmforge.
      [Unit]
      RequiresMountsFor={{ slurmforge.slurm.state_dir }}

      [Service]
      ExecStartPre=/usr/local/libexec/slurmforge-check-state {{ slurmforge.slurm.state_dir }}
      ExecStartPre=-/usr/local/libexec/slurmforge-takeover settle {{ slurmforge.slurm.state_dir }}
  notify: Reload systemd
