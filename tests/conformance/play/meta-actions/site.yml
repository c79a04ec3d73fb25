- hosts: all
  gather_facts: false
  roles: [short]
  tasks:
    - debug:
      changed_when: true
      notify: told
    - meta: noop
    - meta: flush_handlers
      when: inventory_hostname == 'gpu02'
    - meta: end_host
      when: inventory_hostname == 'ctl01'
    - shell: echo "left {{ inventory_hostname }} of {{ ansible_play_hosts | join(',') }}" >> {{ out }}/log
    - meta: end_play
      when: inventory_hostname == 'gpu02'
    - shell: echo "only the first host is asked {{ inventory_hostname }}" >> {{ out }}/log
    - meta: end_play
    - shell: echo "never" >> {{ out }}/log
  handlers:
    - name: told
      shell: echo "told {{ inventory_hostname }}" >> {{ out }}/log
- hosts: all
  gather_facts: false
  serial: 2
  tasks:
    - set_fact: {kept: 1}
    - meta: clear_facts
    - fail:
      when: inventory_hostname == 'gpu01'
    - meta: clear_host_errors
    - shell: echo "batch {{ inventory_hostname }} {{ kept is defined }}" >> {{ out }}/log
    - meta: end_batch
    - shell: echo "never" >> {{ out }}/log
- hosts: all
  gather_facts: false
  tasks:
    - shell: echo "last {{ inventory_hostname }}" >> {{ out }}/log
