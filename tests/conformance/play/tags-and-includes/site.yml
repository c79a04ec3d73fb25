- hosts: all
  gather_subset: [min]
  tags: play
  tasks:
    - debug: {msg: "{{ ansible_kernel is defined }}"}
      changed_when: ansible_kernel is defined
      tags: wanted
      notify: told
    - tags: wanted
      block:
        - include_tasks: steps.yml
    - {debug: {}, changed_when: true, notify: told, tags: "other,wanted"}
    - meta: flush_handlers
    - include_role: {name: a}
      tags: wanted
    - meta: end_play
    - shell: echo "last" >> {{ out }}/log
      tags: "{{ ['wanted'] }}"
  handlers:
    - name: told
      include_tasks: steps.yml
