- name: Create the groups
  group:
    name: "{{ item[0] }}"
    gid: "{{ item[1] }}"
  loop: "{{ slurmforge.people.groups }}"
  loop_control: { label: "{{ item[0] }}" }

- name: Create each user's own group
  group:
    name: "{{ item.name }}"
    gid: "{{ item.uid }}"
  loop: "{{ slurmforge.people.users }}"
  loop_control: { label: "{{ item.name }}" }

- name: Create the users
  user:
    name: "{{ item.name }}"
    uid: "{{ item.uid }}"
    group: "{{ item.name }}"
    groups: "{{ item.groups or omit }}"
    append: "{{ item.groups | length > 0 }}"
    comment: "{{ item.full_name or omit }}"
    create_home: "{{ slurmforge.people.makes_homes }}"
    shell: "{{ omit if item.exists else '/bin/bash' }}"
  loop: "{{ slurmforge.people.users }}"
  loop_control: { label: "{{ item.name }}" }

# Only the inventory's groups: a user may owe their right to sudo to another.
- name: Take users out of the groups that they left
  command:
    argv: "{{ ['gpasswd', '--delete'] + item }}"
  loop: "{{ slurmforge.people.leavers }}"
