- hosts: all
  gather_facts: false
  tasks:
    - include_tasks: "{{ item }}.yml"
      loop: "{{ ['b', 'a', 'skip'] if inventory_hostname == 'gpu01' else ['a'] }}"
      when: item != 'skip'
      register: included
    - include_tasks: empty.yml
    - include_tasks: "{{ 'missing' if inventory_hostname is eq('gpu02') else 'sub/outer' }}.yml"
    - include_tasks: {file: "{{ 'fails' }}.yml", apply: {ignore_errors: true}}
    - include_tasks: fails.yml
      ignore_errors: true
      when: inventory_hostname == 'gpu01'
    - include_tasks: env.yml
      when: inventory_hostname == 'ctl01'
    - shell: echo "end {{ inventory_hostname }}" >> {{ out }}/log
