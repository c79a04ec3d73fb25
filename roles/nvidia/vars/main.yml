nvidia_driver: "{{ slurmforge.nvidia.driver }}"
# `generic` of 6.8.0-45-generic, and `amd64` of 6.12.43+deb13-amd64.
nvidia_kernel_flavor: "{{ ansible_facts.kernel | regex_replace('^[0-9.]+([+][^-]+|-[0-9]+)?-', '') }}"

nvidia_kernel_packages:
  # The second of each brings the headers of the kernels to come.
  Debian: ["linux-headers-{{ ansible_facts.kernel }}", "linux-headers-{{ nvidia_kernel_flavor }}"]
  RedHat: ["kernel-devel-{{ ansible_facts.kernel }}", kernel-headers]

nvidia_site_names: "{{ package_names | default({}) }}"
