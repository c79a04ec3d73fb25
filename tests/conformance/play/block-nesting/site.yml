- hosts: all
  gather_facts: false
  tasks:
    - block:
        - block:
            - include_tasks: fails.yml
          always:
            - shell: echo "inner always {{ inventory_hostname }} of {{ ansible_play_hosts | join(',') }}" >> {{ out }}/log
        - shell: echo "after inner {{ inventory_hostname }}" >> {{ out }}/log
      rescue:
        - shell: echo "rescue {{ inventory_hostname }} {{ ansible_failed_task.action }} {{ ansible_failed_result.failed }} of {{ ansible_play_batch | join(',') }}" >> {{ out }}/log
        - fail:
          when: inventory_hostname == 'gpu02'
      always:
        - shell: echo "always {{ inventory_hostname }} of {{ ansible_play_hosts | join(',') }}" >> {{ out }}/log
    - shell: echo "end {{ inventory_hostname }} {{ ansible_failed_task is defined }}" >> {{ out }}/log
