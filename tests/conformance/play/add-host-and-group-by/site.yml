- hosts: all
  gather_facts: false
  tasks:
    - group_by: {key: "kind {{ inventory_hostname[:3] }}", parents: kinds}
    - add_host: {name: "new-{{ inventory_hostname }}", groups: "fresh,more", ansible_connection: local, rack: 4}
    - group_by: {key: "kind_{{ inventory_hostname[:3] }}"}
    - shell: echo "{{ inventory_hostname }} {{ group_names }} {{ kind | default('-') }}" >> {{ out }}/log
- hosts: fresh:kinds:localhost
  gather_facts: false
  tasks:
    - shell: echo "{{ inventory_hostname }} {{ rack | default('-') }} {{ group_names }} {{ 'localhost' in groups.all }} {{ hostvars.localhost.everywhere }}" >> {{ out }}/log
