- hosts: gpu
  gather_facts: false
  force_handlers: true
  tasks:
    - debug:
      changed_when: true
      notify: [first, second]
    - fail:
      when: inventory_hostname == 'gpu01'
  post_tasks:
    - shell: echo "post {{ inventory_hostname }}" >> {{ out }}/log
  handlers:
    - name: first
      shell: echo "first {{ inventory_hostname }}" >> {{ out }}/log; exit 1
    - name: second
      shell: echo "second {{ inventory_hostname }}" >> {{ out }}/log
