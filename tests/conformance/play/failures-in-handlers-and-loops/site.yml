- hosts: gpu
  gather_facts: false
  tasks:
    - set_fact: {kept: "{{ 1 // item }}"}
      loop: [1, 0]
      ignore_errors: true
    - debug:
      changed_when: true
      failed_when: true
      ignore_errors: true
      notify: after an ignored failure
    - block:
        - debug:
          changed_when: true
          notify: [fails, later]
        - meta: flush_handlers
        - shell: echo "after the flush {{ inventory_hostname }} {{ kept | default('-') }}" >> {{ out }}/log
      rescue:
        - shell: echo "rescued {{ inventory_hostname }}" >> {{ out }}/log
    - shell: echo "end {{ inventory_hostname }}" >> {{ out }}/log
  handlers:
    - name: after an ignored failure
      shell: echo "ignored {{ inventory_hostname }}" >> {{ out }}/log
    - name: fails
      fail:
      when: inventory_hostname == 'gpu01'
    - name: later
      shell: echo "later {{ inventory_hostname }}" >> {{ out }}/log
