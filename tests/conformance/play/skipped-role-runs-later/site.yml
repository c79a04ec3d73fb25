- hosts: all
  gather_facts: false
  roles:
    - {role: a, when: false}
    - b
    - {role: nested/c, value: "{{ shared }}"}
    - role: "{{ playbook_dir }}/elsewhere/d"
  vars: {shared: 1}
