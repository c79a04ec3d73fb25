- name: Reload systemd
  systemd:
    daemon_reload: true

# For a controller that runs already. Any other gets it when it starts.
- name: Set the takeover's trigger
  command: /usr/local/libexec/slurmforge-takeover arm
  when: not slurmforge.installs_slurm
  failed_when: false
