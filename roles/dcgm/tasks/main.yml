- when: slurmforge.nvidia.dcgm
  block:
    - import_tasks: ../../repository/tasks/nvidia.yml

    - import_tasks: ../../repository/tasks/install.yml
      vars:
        title: DCGM
        dcgm_packages:
          - datacenter-gpu-manager-4-core
          - datacenter-gpu-manager-4-proprietary
          - datacenter-gpu-manager-exporter
        packages: "{{ (package_names | default({})).get('dcgm', dcgm_packages) }}"

    - name: Run DCGM and its exporter
      systemd:
        name: "{{ item }}"
        state: started
        enabled: true
      loop: [nvidia-dcgm, nvidia-dcgm-exporter]
