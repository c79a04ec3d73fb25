- debug:
  changed_when: true
  notify: restart
