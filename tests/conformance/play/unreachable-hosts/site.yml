- hosts: all
  gather_facts: false
  tasks:
    - debug: {msg: needs no connection}
    - command: "true"
      ignore_unreachable: true
      register: tried
    - command: "true"
      loop: [1, 2]
      ignore_unreachable: true
    - block:
        - command: "true"
          ignore_errors: true
      rescue:
        - debug: {msg: never}
      always:
        - debug: {msg: only where reachable}
    - shell: echo "{{ inventory_hostname }} {{ ansible_play_hosts | join(',') }} {{ hostvars.gpu01.tried is unreachable }}" >> {{ out }}/log
    - fail:
      when: inventory_hostname == 'gpu02'
- hosts: all
  gather_facts: false
  tasks:
    - shell: echo "next {{ inventory_hostname }}" >> {{ out }}/log
