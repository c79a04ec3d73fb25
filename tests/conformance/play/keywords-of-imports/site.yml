- import_playbook: plays/first.yml
  vars: {who: import, other: import}
  when: who == 'import'
- hosts: all
  gather_facts: false
  tasks:
    - import_tasks: steps.yml
      changed_when: false
      register: imported
    - block:
        - debug:
          changed_when: true
      notify: topic
    - include_tasks: again.yml
    - shell: echo "{{ imported is defined }} {{ count }} {{ beside | default('-') }} {{ top | default('-') }}" >> {{ out }}/log
  handlers:
    - listen: topic
      shell: echo "listener" >> {{ out }}/log
