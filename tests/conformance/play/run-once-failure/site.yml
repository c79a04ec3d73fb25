- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {leader: "{{ inventory_hostname }}"}
      run_once: true
      changed_when: true
      notify: told
    - meta: flush_handlers
    - include_tasks: steps.yml
      run_once: true
    - block:
        - fail:
          run_once: true
      rescue:
        - shell: echo "rescue {{ inventory_hostname }} {{ leader }}" >> {{ out }}/log
    - fail:
      run_once: true
    - shell: echo "never {{ inventory_hostname }}" >> {{ out }}/log
  handlers:
    - name: told
      shell: echo "told {{ inventory_hostname }}" >> {{ out }}/log
