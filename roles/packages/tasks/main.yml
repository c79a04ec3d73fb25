- import_tasks: ../../repository/tasks/add.yml
  vars:
    repositories: "{{ slurmforge.packages.repositories }}"
  when: slurmforge.packages.repositories | length > 0

- import_tasks: apt.yml
  when: ansible_facts.os_family == 'Debian'

- import_tasks: dnf.yml
  when: ansible_facts.os_family == 'RedHat'
