- hosts: all
  gather_facts: false
  serial: 1
  order: reverse_sorted
  tasks:
    - shell: echo "{{ inventory_hostname }} of {{ ansible_play_hosts | join(',') }}" >> {{ out }}/log
    - fail:
      when: inventory_hostname == 'gpu01'
- hosts: controllers
  gather_facts: false
  tasks:
    - shell: echo "never" >> {{ out }}/log
