- import_tasks: apt.yml
  when: ansible_facts.os_family == 'Debian'

- import_tasks: dnf.yml
  when: ansible_facts.os_family == 'RedHat'
