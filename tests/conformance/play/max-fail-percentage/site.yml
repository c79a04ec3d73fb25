- hosts: all
  gather_facts: false
  max_fail_percentage: 34
  tasks:
    - fail:
      when: inventory_hostname == 'gpu01'
    - shell: echo "within the limit {{ inventory_hostname }}" >> {{ out }}/log
- hosts: all
  gather_facts: false
  max_fail_percentage: 40
  tasks:
    - shell: echo "second play {{ inventory_hostname }} all={{ ansible_play_hosts_all | join(',') }}" >> {{ out }}/log
    - block:
        - fail:
          when: inventory_hostname == 'gpu02'
        - shell: echo "past the limit {{ inventory_hostname }}" >> {{ out }}/log
      always:
        - shell: echo "always {{ inventory_hostname }}" >> {{ out }}/log
    - shell: echo "after the block {{ inventory_hostname }}" >> {{ out }}/log
- hosts: all
  gather_facts: false
  tasks:
    - shell: echo "third play {{ inventory_hostname }}" >> {{ out }}/log
