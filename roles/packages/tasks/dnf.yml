- name: Read the list of Slurm's packages
  command: dnf -q --refresh --repo=slurmforge-slurm-*.* makecache
  when: slurmforge.packages.has_new_build

- name: Install the packages
  dnf:
    name: "{{ packages_of_slurm | map('regex_replace', '$', '-' ~ slurmforge.packages.dnf_pattern) | list + packages_of_system }}"
    install_weak_deps: false
    disable_excludes: main

- import_tasks: ../../repository/tasks/exclude.yml
  vars:
    title: Slurm's packages
    held: [slurm*]
  when: slurmforge.packages.of_slurm | length > 0
