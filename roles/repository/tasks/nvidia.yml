# One repository has the driver, CUDA, DCGM and the Container Toolkit.
- import_tasks: add.yml
  vars:
    nvidia_system: >-
      {{ 'rhel' ~ ansible_facts.distribution_major_version if ansible_facts.os_family == 'RedHat' else
         'ubuntu' ~ ansible_facts.distribution_version | replace('.', '') if ansible_facts.distribution == 'Ubuntu' else
         'debian' ~ ansible_facts.distribution_major_version }}
    nvidia_url: https://developer.download.nvidia.com/compute/cuda/repos/{{ nvidia_system }}/{{ ansible_facts.architecture | replace('aarch64', 'sbsa') }}
    nvidia_keys:
      Debian: [3bf863cc, EB693B3035CD5710E231E123A4B469963BF863CC]
      debian13: [8793F200, 02182E60104FCDC26EAE1B8597A5D4CB8793F200]
      ubuntu2604: [60DF8A40, 14BAFBC7562AD710CA04E69905FBB6DA60DF8A40]
      RedHat: [D42D0685, 610C7B14E068A878070DA4E99CD0A493D42D0685]
      rhel10: [CDF6BA43, CDF6BA43]
    nvidia_key: "{{ nvidia_keys.get(nvidia_system, nvidia_keys[ansible_facts.os_family]) }}"
    nvidia_own:
      name: nvidia
      url: "{{ nvidia_url }}"
      key: "{{ nvidia_url }}/{{ nvidia_key[0] }}.pub"
      fingerprint: "{{ nvidia_key[1] }}"
      suite: /
      components: []
    nvidia_chosen: "{{ repository_of_gpu_nodes | default(slurmforge.nvidia.repositories) }}"
    repositories: "{{ [nvidia_own] if nvidia_chosen is none else nvidia_chosen }}"
