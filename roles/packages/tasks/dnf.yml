- name: Install the packages
  dnf:
    name: "{{ packages_of_slurm | map('regex_replace', '$', '-' ~ slurmforge.slurm_version ~ '*') | list + packages_of_system }}"
    install_weak_deps: false
    disable_excludes: main

- name: Hold Slurm's packages
  ini_file:
    path: /etc/dnf/dnf.conf
    section: main
    option: excludepkgs
    value: slurm*
    exclusive: false
    no_extra_spaces: true
  when: slurmforge.slurm_jobs | length > 0
