- hosts: all
  gather_facts: false
  pre_tasks:
    - shell: echo "pre {{ d }} {{ v }} {{ param | default('-') }} {{ keyword | default('-') }} {{ ansible_play_role_names }} {{ ansible_dependent_role_names | sort }}" >> {{ out }}/log
    - set_fact: {given: fact, keyword: fact, by_import: fact}
  roles:
    - {role: a, param: 1, vars: {keyword: entry, v: entry, only: entry}}
    - b
    - {role: again, when: true}
    - {role: again, tags: x}
    - {role: again, vars: {n: 1}}
    - again
    - again
  tasks:
    - shell: echo "tasks {{ d }} {{ v }} {{ param | default('-') }} {{ only | default('-') }}" >> {{ out }}/log
    - include_role: {name: c}
      vars: {given: include}
    - import_role: {name: c}
      vars: {given: import}
    - include_tasks: steps.yml
      vars: {given: include}
    - import_tasks: steps.yml
      vars: {given: import}
    - include_role: {name: c, allow_duplicates: false}
    - include_role: {name: c, allow_duplicates: false}
    - include_role: {name: b}
