- when: slurmforge.gpu_health.runs_dcgm
  block:
    - import_tasks: ../../repository/tasks/nvidia.yml

    - import_tasks: ../../repository/tasks/install.yml
      vars:
        title: DCGM
        packages: "{{ (package_names | default({})).get('dcgm', slurmforge.package_names.dcgm) }}"

    - name: Run DCGM and its exporter
      systemd:
        name: "{{ item }}"
        state: started
        enabled: true
      loop: [nvidia-dcgm, nvidia-dcgm-exporter]
