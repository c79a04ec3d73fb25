# Only for a node without jobs. Instances end with each boot, so a service makes them.
- name: Create the folders for MIG
  file:
    path: "{{ item }}"
    state: directory
    mode: "0755"
  loop: [/etc/slurmforge, /usr/local/libexec]

- name: Install the program that splits the GPUs
  copy:
    src: slurmforge-mig.sh
    dest: /usr/local/libexec/slurmforge-mig
    mode: "0755"

- name: Write the MIG layout
  copy:
    dest: /etc/slurmforge/mig-layout
    mode: "0644"
    content: |
      # Managed by slurmforge, format 1. Each line is a GPU and its profiles.
      {% for line in slurmforge.mig_lines %}
      {{ line }}
      {% endfor %}

- name: Split the GPUs at each boot
  copy:
    dest: /etc/systemd/system/slurmforge-mig.service
    mode: "0644"
    content: |
      # Managed by slurmforge.
      [Unit]
      Description=Split the GPUs into MIG instances
      After=nvidia-persistenced.service nvidia-fabricmanager.service
      Before=slurmd.service nvidia-dcgm.service nvidia-dcgm-exporter.service

      [Service]
      Type=oneshot
      RemainAfterExit=yes
      ExecStart=/usr/local/libexec/slurmforge-mig

      [Install]
      WantedBy=multi-user.target

- name: Enable the MIG service
  systemd:
    name: slurmforge-mig
    enabled: true
    daemon_reload: true

- name: Split the GPUs, if that needs no reboot
  command: /usr/local/libexec/slurmforge-mig
  register: nvidia_mig
  changed_when: nvidia_mig.stdout != ''
  failed_when: nvidia_mig.rc not in [0, 3]

- when: nvidia_mig.rc | default(0) == 3
  block:
    - name: Reboot into the MIG mode
      reboot:
        reboot_timeout: 1800

    - name: Make sure that the GPUs are split
      command: /usr/local/libexec/slurmforge-mig
      changed_when: false
