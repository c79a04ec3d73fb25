- name: Install the script that collects Slurm's metrics
  copy:
    src: slurmforge-metrics.sh
    dest: /usr/local/libexec/slurmforge-metrics
    mode: "0755"

- name: Define its service
  copy:
    dest: /etc/systemd/system/slurmforge-metrics.service
    mode: "0644"
    content: |
      # Managed by slurmforge.
      [Unit]
      Description=Slurm's metrics, for the node exporter

      [Service]
      User={{ slurmforge.slurm_user }}
      ExecStart=/usr/local/libexec/slurmforge-metrics /var/lib/slurmforge-metrics/slurm.prom
      # Old figures would pass for new ones.
      ExecStopPost=/bin/rm -f /var/lib/slurmforge-metrics/slurm.prom
      Restart=always
      RestartSec=10

      [Install]
      WantedBy=multi-user.target

- name: Collect Slurm's metrics
  slurmforge.builtin.current_service:
    name: slurmforge-metrics
    files: [/usr/local/libexec/slurmforge-metrics, /etc/systemd/system/slurmforge-metrics.service]
