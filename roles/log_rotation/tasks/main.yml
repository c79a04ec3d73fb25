# Debian's packages have files of these names. A second rule for one log would stop logrotate.
- name: Rotate Slurm's logs
  copy:
    dest: /etc/logrotate.d/{{ item.daemon }}
    mode: "0644"
    content: |
      # Managed by slurmforge.
      "{{ item.path }}" {
          weekly
          maxsize 500M
          rotate 12
          compress
          delaycompress
          missingok
          notifempty
          nocreate
          postrotate
              systemctl kill --kill-who=main --signal=USR2 {{ item.daemon }} 2>/dev/null || true
          endscript
      }
  loop: "{{ slurmforge.logs }}"
  loop_control: { label: "{{ item.path }}" }
