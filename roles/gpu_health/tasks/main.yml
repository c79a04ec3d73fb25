- name: Create the folders for the GPU check
  file:
    path: "{{ item }}"
    state: directory
    mode: "0755"
  loop: [/etc/slurmforge, /etc/slurm/epilog.d, /usr/local/sbin]

- name: Say what the GPU check expects
  copy:
    dest: /etc/slurmforge/gpu-check
    mode: "0644"
    content: |
      # Managed by slurmforge, format 1.
      node={{ slurmforge.gpu_health.node_name }}
      gpus={{ slurmforge.gpu_health.checked_gpus }}
      may_drain={{ slurmforge.gpu_health.may_drain | lower }}

# A node without GPUs needs them too: Slurm drains a node that lacks its epilog.
- name: Install the GPU check
  copy:
    src: "{{ item.src }}"
    dest: "{{ item.folder }}/slurmforge-gpu-check"
    mode: "0755"
  loop:
    - { src: slurmforge-gpu-check.sh, folder: /usr/local/sbin }
    - { src: epilog.sh, folder: /etc/slurm/epilog.d }
  loop_control: { label: "{{ item.folder }}" }

- when: slurmforge.gpu_health.checked_gpus > 0
  block:
    - name: Check the GPUs of a node that is about to take jobs
      command: /usr/local/sbin/slurmforge-gpu-check
      changed_when: false
      when: slurmforge.is_vacant

    # HealthCheckProgram stays free for the site's own checks.
    - name: Schedule the GPU check
      copy:
        dest: /etc/systemd/system/slurmforge-gpu-check.{{ item.kind }}
        mode: "0644"
        content: "# Managed by slurmforge.\n[Unit]\nDescription=Drain the node if its GPUs have a lasting fault\n{{ item.text }}"
      loop:
        - kind: service
          text: |
            After=slurmd.service

            [Service]
            Type=oneshot
            ExecStart=/usr/local/sbin/slurmforge-gpu-check --drain
        - kind: timer
          text: |

            [Timer]
            OnActiveSec={{ slurmforge.gpu_health.interval }}
            OnUnitInactiveSec={{ slurmforge.gpu_health.interval }}
            AccuracySec=1

            [Install]
            WantedBy=timers.target
      loop_control: { label: "{{ item.kind }}" }
      register: gpu_health_units

    - name: Run the GPU check's timer
      systemd:
        name: slurmforge-gpu-check.timer
        state: "{{ 'started' if slurmforge.gpu_health.may_drain else 'stopped' }}"
        enabled: "{{ slurmforge.gpu_health.may_drain }}"
        daemon_reload: "{{ gpu_health_units is changed }}"
