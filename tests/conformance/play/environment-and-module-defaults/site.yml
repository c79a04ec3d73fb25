- hosts: all
  gather_facts: false
  vars: {proxy: {B: block, C: block}}
  environment: {A: play, B: play, N: 1}
  module_defaults:
    ansible.builtin.copy: {mode: "0600", content: "play\n"}
  tasks:
    - environment: "{{ proxy }}"
      module_defaults:
        copy: {content: "block\n"}
      block:
        - shell: echo "$A $B $C $N" >> {{ out }}/log
          environment: {C: task}
        - copy: {dest: "{{ out }}/inner"}
    - copy: {dest: "{{ out }}/outer", mode: "{{ omit }}"}
    - copy:
      args: "{{ {'dest': out ~ '/args', 'mode': '0640'} }}"
    - copy: "{{ {'dest': out ~ '/whole'} }}"
    - command: sleep 5
      timeout: 1
      register: slow
      ignore_errors: true
    - shell: echo "{{ slow is failed }} {{ ansible_play_name }} {{ ansible_run_tags | list }} {{ ansible_forks }}" >> {{ out }}/log
