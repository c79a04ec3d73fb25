- hosts: all
  gather_facts: false
  vars: {other: play}
  tasks:
    - shell: echo "{{ other }} {{ playbook_dir | basename }} {{ beside }} {{ top | default('-') }} $(basename $PWD)" >> {{ out }}/log
