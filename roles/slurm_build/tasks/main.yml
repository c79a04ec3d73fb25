# Readies the one host that is to compile Slurm. `build` says what for.
# munge's headers may bring munge along.
- import_tasks: ../../accounts/tasks/main.yml

- name: Create the folders for the build
  file:
    path: "{{ item.path }}"
    state: directory
    mode: "{{ item.mode }}"
  loop:
    - { path: /var/cache/slurmforge, mode: "0755" }
    - { path: /var/lib/slurmforge, mode: "0700" }

- import_tasks: ../../repository/tasks/install.yml
  vars:
    title: curl
    packages: [curl, ca-certificates]
  when: ansible_facts.os_family == 'Debian'

- name: Download Slurm's source
  get_url:
    url: "{{ build.url }}"
    dest: /var/cache/slurmforge/{{ build.url | basename }}
    checksum: sha256:{{ build.checksum }}
    mode: "0644"

- import_tasks: ../../repository/tasks/install.yml
  vars:
    title: what builds Slurm
    packages: "{{ (package_names | default({})).get('slurm_build', slurmforge.package_names.slurm_build) }}"

- name: Forget the header of an earlier build
  file:
    path: /var/cache/slurmforge/nvml
    state: absent

- when: build.wants_nvml
  block:
    - import_tasks: ../../repository/tasks/nvidia.yml
      vars:
        repository_of_gpu_nodes: "{{ build.nvidia_repositories }}"

    - name: Fetch NVML's header
      script: fetch-nvml.sh /var/cache/slurmforge/nvml
      register: slurm_build_nvml
      failed_when: slurm_build_nvml.rc not in [0, 3]

    - debug:
        msg: No repository of this host has NVML's header, so this Slurm cannot have AutoDetect=nvml.
      when: slurm_build_nvml.rc == 3
