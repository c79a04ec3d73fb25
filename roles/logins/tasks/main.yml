- import_tasks: sssd.yml
  when: slurmforge.people.directory is not none

# A later run finds this, and removes the rules that the inventory no longer has.
- name: Create the folder for SSH keys
  file:
    path: /etc/ssh/slurmforge
    state: directory
    owner: root
    mode: "0755"
  when: slurmforge.people.rules is not none

- name: Set who may log in
  slurmforge.builtin.login_rules:
    keys: "{{ slurmforge.people.rules['keys'] }}"
    locked: "{{ slurmforge.people.rules.locked }}"
    sources: "{{ slurmforge.people.rules.sources }}"
    adopt: "{{ slurmforge.people.rules.adopt }}"
    admin_users: "{{ slurmforge.people.rules.admin_users }}"
    admin_groups: "{{ slurmforge.people.rules.admin_groups }}"
    sssd: "{{ omit if slurmforge.people.directory is none else sssd_conf }}"
    undo_after: "{{ login_undo_seconds }}"
  when: slurmforge.people.rules is not none

- when: slurmforge.people.directory is not none
  block:
    - name: Run sssd
      slurmforge.builtin.current_service:
        name: sssd
        files: "{{ [slurmforge.people.directory.ca_file] }}"

    - name: Run the daemon that makes homes
      systemd:
        name: oddjobd
        state: started
        enabled: true
      when: ansible_facts.os_family == 'RedHat'
