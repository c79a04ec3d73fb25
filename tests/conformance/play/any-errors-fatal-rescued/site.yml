- hosts: all
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - block:
        - fail:
          when: inventory_hostname == 'gpu01'
        - shell: echo "rest of block {{ inventory_hostname }}" >> {{ out }}/log
      rescue:
        - shell: echo "rescue {{ inventory_hostname }}" >> {{ out }}/log
    - block:
        - fail:
          when: inventory_hostname == 'gpu01'
      always:
        - shell: echo "always {{ inventory_hostname }}" >> {{ out }}/log
    - shell: echo "never {{ inventory_hostname }}" >> {{ out }}/log
- hosts: all
  gather_facts: false
  tasks:
    - shell: echo "next play {{ inventory_hostname }}" >> {{ out }}/log
