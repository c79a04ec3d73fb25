# These come before the packages, which would pick ids that differ from host to host.
- name: Create the service groups
  group:
    name: "{{ item.name }}"
    gid: "{{ item.gid }}"
    system: true
  loop: "{{ slurmforge.base.service_accounts }}"
  loop_control: { label: "{{ item.name }}" }

- name: Create the service users
  user:
    name: "{{ item.name }}"
    uid: "{{ item.uid }}"
    group: "{{ omit if item.exists else item.name }}"
    system: true
    create_home: false
    home: "{{ omit if item.exists else '/nonexistent' }}"
    shell: "{{ omit if item.exists else '/usr/sbin/nologin' }}"
  loop: "{{ slurmforge.base.service_accounts }}"
  loop_control: { label: "{{ item.name }}" }
