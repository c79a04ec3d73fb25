# Debian's package would add itself to PAM at once. `login_rules` does that, and tests it.
- name: Keep sssd's package from changing PAM
  lineinfile:
    path: /var/lib/pam/seen
    line: sss
    create: true
    mode: "0644"
  when: ansible_facts.os_family == 'Debian' and slurmforge.people.directory.is_new

- import_tasks: ../../repository/tasks/install.yml
  vars:
    title: sssd
    packages: "{{ (package_names | default({})).get('sssd', logins_packages[ansible_facts.os_family]) }}"

- name: Install the certificate of the directory's authority
  copy:
    dest: "{{ slurmforge.people.directory.ca_file }}"
    content: "{{ slurmforge.people.directory.ca_certificate }}\n"
    mode: "0644"
  when: slurmforge.people.directory.ca_certificate is not none
