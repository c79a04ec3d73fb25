- name: Install the packages
  dnf:
    name: "{{ packages_of_slurm | map('regex_replace', '$', '-' ~ packages_slurm_version ~ ('-*' if packages_slurm_version.count('.') == 2 else '*')) | list + packages_of_system }}"
    install_weak_deps: false
    disable_excludes: main

- import_tasks: ../../repository/tasks/exclude.yml
  vars:
    title: Slurm's packages
    held: [slurm*]
  when: slurmforge.slurm_jobs | length > 0
