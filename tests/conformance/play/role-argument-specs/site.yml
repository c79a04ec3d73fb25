- hosts: all
  gather_facts: false
  tasks:
    - include_role: {name: driver}
      vars: {branch: 550}
    - block:
        - include_role: {name: driver}
          vars: {branch: 1}
      rescue:
        - shell: echo "not a choice" >> {{ out }}/log
    - import_role: {name: driver}
