- vars:
    title: CUDA
    packages: "{{ nvidia_site_names.get('cuda', [slurmforge.nvidia.cuda.package]) }}"
  block:
    - import_tasks: ../../repository/tasks/install.yml
      vars:
        version_pattern: "{{ slurmforge.nvidia.cuda.pattern }}"

    - import_tasks: ../../repository/tasks/exclude.yml
      vars:
        held: "{{ packages }}"
      when: ansible_facts.os_family == 'RedHat'

- name: Put CUDA on the users' PATH
  copy:
    dest: /etc/profile.d/slurmforge-cuda.sh
    mode: "0644"
    content: |
      # Managed by slurmforge.
      export CUDA_HOME={{ slurmforge.nvidia.cuda.home }}
      export PATH="$CUDA_HOME/bin:$PATH"
