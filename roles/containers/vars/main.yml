containers_site_names: "{{ package_names | default({}) }}"
containers_cache: /var/cache/slurmforge

containers_enroot_ending: >-
  {{ '_' ~ slurmforge.containers.enroot ~ '-1_' ~ ansible_facts.architecture | replace('x86_64', 'amd64') | replace('aarch64', 'arm64') ~ '.deb'
     if ansible_facts.os_family == 'Debian' else
     '-' ~ slurmforge.containers.enroot ~ '-1.el8.' ~ ansible_facts.architecture ~ '.rpm' }}
containers_enroot_files: ["enroot{{ containers_enroot_ending }}", "enroot+caps{{ containers_enroot_ending }}"]

containers_enroot_defaults:
  ENROOT_RUNTIME_PATH: $(/usr/local/libexec/slurmforge-enroot-folder {{ slurmforge.containers.enroot_data_dir }})/runtime
  ENROOT_DATA_PATH: $(/usr/local/libexec/slurmforge-enroot-folder {{ slurmforge.containers.enroot_data_dir }})/data
  ENROOT_CACHE_PATH: ${HOME}/.cache/enroot
  ENROOT_MOUNT_HOME: "yes"

containers_pyxis: "{{ slurmforge.containers.pyxis }}"
