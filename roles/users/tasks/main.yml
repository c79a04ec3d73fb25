- name: Create each user's own group
  group:
    name: "{{ item.name }}"
    gid: "{{ item.uid }}"
  loop: "{{ slurmforge.users }}"
  loop_control: { label: "{{ item.name }}" }

- name: Create the users
  user:
    name: "{{ item.name }}"
    uid: "{{ item.uid }}"
    group: "{{ item.name }}"
    groups: "{{ item.groups or omit }}"
    append: "{{ item.groups | length > 0 }}"
    comment: "{{ item.full_name or omit }}"
    shell: "{{ omit if item.exists else '/bin/bash' }}"
  loop: "{{ slurmforge.users }}"
  loop_control: { label: "{{ item.name }}" }

- name: Install the users' SSH keys
  authorized_key:
    user: "{{ item.name }}"
    key: "{{ item.ssh_keys | join('\n') }}"
  loop: "{{ slurmforge.users | selectattr('ssh_keys') | list }}"
  loop_control: { label: "{{ item.name }}" }
