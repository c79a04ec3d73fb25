- import_tasks: sssd.yml
  when: slurmforge.logins.directory is not none

# A later run finds this, and removes the rules that the inventory no longer has.
- name: Create the folder for SSH keys
  file:
    path: /etc/ssh/slurmforge
    state: directory
    owner: root
    mode: "0755"
  when: slurmforge.logins.rules is not none

- name: Set who may log in
  slurmforge.builtin.login_rules:
    keys: "{{ slurmforge.logins.rules['keys'] }}"
    locked: "{{ slurmforge.logins.rules.locked }}"
    sources: "{{ slurmforge.logins.rules.sources }}"
    adopt: "{{ slurmforge.logins.rules.adopt }}"
    admin_users: "{{ slurmforge.logins.rules.admin_users }}"
    admin_groups: "{{ slurmforge.logins.rules.admin_groups }}"
    sssd: "{{ omit if slurmforge.logins.directory is none else sssd_conf }}"
    undo_after: "{{ login_undo_seconds }}"
  when: slurmforge.logins.rules is not none

- when: slurmforge.logins.directory is not none
  block:
    - name: Run sssd
      slurmforge.builtin.current_service:
        name: sssd
        files: "{{ [slurmforge.logins.directory.ca_file] }}"

    - name: Run the daemon that makes homes
      systemd:
        name: oddjobd
        state: started
        enabled: true
      when: ansible_facts.os_family == 'RedHat'
