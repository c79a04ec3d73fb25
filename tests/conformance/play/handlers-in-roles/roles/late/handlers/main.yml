- name: late handler
  shell: echo "late {{ late_default }}" >> {{ out }}/log
