- hosts: all
  gather_facts: false
  vars: {daemon: slurmd}
  roles: [first, second]
  tasks:
    - include_role: {name: late}
    - debug:
      changed_when: true
      notify: ["restart slurmd", "first : restart", from include, imported, twice, late handler]
    - debug:
      changed_when: item == 1
      loop: [1, 2]
      notify: "item {{ item }}"
  post_tasks:
    - shell: echo "post" >> {{ out }}/log
  handlers:
    - name: earlier
      shell: echo "earlier" >> {{ out }}/log
    - name: twice
      shell: echo "twice, first" >> {{ out }}/log
    - name: "restart {{ daemon }}"
      shell: echo "templated name" >> {{ out }}/log
      notify: earlier
    - name: "undefined {{ missing }}"
      shell: echo "never" >> {{ out }}/log
    - name: from include
      include_tasks: steps.yml
    - import_tasks: imported.yml
    - name: twice
      shell: echo "twice, second" >> {{ out }}/log
    - name: item 1
      shell: echo "item 1" >> {{ out }}/log
    - name: item 2
      shell: echo "item 2" >> {{ out }}/log
