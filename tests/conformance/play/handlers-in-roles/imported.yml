- name: imported
  shell: echo "imported handler" >> {{ out }}/log
