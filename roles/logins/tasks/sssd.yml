# Debian's package would add itself to PAM at once. `login_rules` does that, and tests it.
- name: Keep sssd's package from changing PAM
  lineinfile:
    path: /var/lib/pam/seen
    line: sss
    create: true
    mode: "0644"
  when: ansible_facts.os_family == 'Debian' and slurmforge.logins.directory.is_new

- import_tasks: ../../repository/tasks/install.yml
  vars:
    title: sssd
    packages: "{{ (package_names | default({})).get('sssd', slurmforge.package_names.sssd) }}"

- name: Install the certificate of the directory's authority
  copy:
    dest: "{{ slurmforge.logins.directory.ca_file }}"
    content: "{{ slurmforge.logins.directory.ca_certificate }}\n"
    mode: "0644"
  when: slurmforge.logins.directory.ca_certificate is not none
