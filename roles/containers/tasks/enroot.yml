- when: slurmforge.containers.installs_enroot
  block:
    - import_tasks: ../../repository/tasks/install.yml
      vars:
        title: what enroot needs
        packages: "{{ containers_site_names.get('enroot_needs', slurmforge.package_names.enroot_needs) }}"

    - import_tasks: download.yml
      vars:
        title: enroot
        folder_url: "{{ slurmforge.containers.enroot_url }}/v{{ slurmforge.containers.enroot }}"
        files: "{{ containers_enroot_files }}"

    - name: Install enroot
      apt:
        deb: "{{ containers_cache }}/{{ item }}"
        update_cache: "{{ item is match('enroot_') }}"
        install_recommends: false
        allow_downgrade: true
        policy_rc_d: 101
        lock_timeout: 1800
      loop: "{{ containers_enroot_files }}"
      when: ansible_facts.os_family == 'Debian'

    - name: Install enroot
      dnf:
        name: "{{ containers_enroot_files | map('regex_replace', '^', containers_cache ~ '/') | list }}"
        disablerepo: "*"
        disable_gpg_check: true
        allow_downgrade: true
      when: ansible_facts.os_family == 'RedHat'

- name: Create the folder for the users' containers
  file:
    path: "{{ slurmforge.containers.enroot_data_dir }}"
    state: directory
    mode: "1777"

- name: Install the program that gives each user a part of it
  copy:
    src: slurmforge-enroot-folder.sh
    dest: /usr/local/libexec/slurmforge-enroot-folder
    mode: "0755"

# Its own defaults are under XDG_RUNTIME_DIR, which a job does not have.
- name: Configure enroot
  copy:
    dest: /etc/enroot/enroot.conf
    mode: "0644"
    content: |
      # Managed by slurmforge. Change enroot_config in the inventory, not this file.
      {% for key, value in (containers_enroot_defaults | combine(slurmforge.containers.enroot_config)).items() %}
      {{ key }} {{ value }}
      {% endfor %}

# Forced, since a plan does not see the files of a package that it has not installed.
- name: Switch on enroot's hooks for PMIx and PyTorch
  file:
    src: /usr/share/enroot/hooks.d/{{ item }}
    dest: /etc/enroot/hooks.d/{{ item }}
    state: link
    force: true
    follow: false
  loop: "{{ slurmforge.containers.missing_hooks }}"

- when: slurmforge.containers.profile_change == 'disable'
  block:
    - name: Create AppArmor's folder for disabled profiles
      file:
        path: /etc/apparmor.d/disable
        state: directory

    - name: Disable enroot's profile, which this AppArmor cannot parse
      file:
        src: /etc/apparmor.d/enroot
        dest: /etc/apparmor.d/disable/enroot
        state: link
        force: true
        follow: false

- when: slurmforge.containers.profile_change == 'enable'
  block:
    - name: Enable enroot's profile
      file:
        path: /etc/apparmor.d/disable/enroot
        state: absent

    - name: Load enroot's profile
      shell: "! aa-enabled --quiet || apparmor_parser --replace /etc/apparmor.d/enroot"
