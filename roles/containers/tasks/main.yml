- when: slurmforge.containers.has_gpus
  block:
    - import_tasks: ../../repository/tasks/nvidia.yml

    - import_tasks: ../../repository/tasks/install.yml
      vars:
        title: the NVIDIA Container Toolkit
        packages: "{{ containers_site_names.get('container_toolkit', slurmforge.package_names.container_toolkit) }}"

- name: Create the folders for enroot and pyxis
  file:
    path: "{{ item }}"
    state: directory
    mode: "0755"
  loop: ["{{ containers_cache }}", /usr/local/libexec, /usr/local/lib/slurmforge]

- import_tasks: enroot.yml

- import_tasks: build_pyxis.yml
  when: slurmforge.containers.pyxis is not none

# An upgrade has it built for a Slurm that is only staged, and loads it when it switches to that.
- import_tasks: pyxis.yml
  when: slurmforge.containers.pyxis is not none and containers_staged_headers is not defined
