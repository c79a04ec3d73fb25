- meta: end_role
  when: inventory_hostname != 'gpu01'
- shell: echo "rest of role {{ inventory_hostname }}" >> {{ out }}/log
