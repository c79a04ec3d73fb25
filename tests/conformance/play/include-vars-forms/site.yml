- hosts: all
  gather_facts: false
  vars: {base: one}
  vars_files:
    - [absent.yml, "vars/{{ inventory_hostname }}.yml"]
    - "vars/{{ chained }}.yml"
  tasks:
    - include_vars: lazy.yml
      register: loaded
    - include_vars: {file: lazy.yml, name: named}
    - include_vars: {dir: vars/many, ignore_files: ['skip.*']}
    - include_vars: {file: merge.yml, hash_behaviour: merge}
    - include_vars: "{{ item }}"
      with_first_found: [absent.yml, found.yml]
    - set_fact: {base: two}
    - shell: echo "{{ lazy }} {{ named.lazy }} {{ order }} {{ skipped is defined }} {{ found }} {{ from_chain }} {{ table }} {{ loaded.ansible_facts.keys() | list }} {{ ansible_facts.lazy is defined }}" >> {{ out }}/log
