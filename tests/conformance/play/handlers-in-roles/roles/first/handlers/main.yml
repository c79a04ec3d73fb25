- name: restart
  shell: echo "restart of {{ role_name }}" >> {{ out }}/log
