- import_tasks: ../../repository/tasks/install.yml
  vars:
    title: phpMyAdmin
    packages: "{{ (package_names | default({})).get('phpmyadmin', slurmforge.package_names.phpmyadmin) }}"

# PHP's own server is enough for an admin at the end of an SSH tunnel.
- name: Define phpMyAdmin's service
  copy:
    dest: /etc/systemd/system/slurmforge-phpmyadmin.service
    mode: "0644"
    content: |
      # Managed by slurmforge.
      [Unit]
      Description=phpMyAdmin, on loopback

      [Service]
      User={{ phpmyadmin_user }}
      ExecStart=/usr/bin/php -S 127.0.0.1:{{ slurmforge.phpmyadmin.port }} -t {{ phpmyadmin_folder }}
      Environment=PHP_CLI_SERVER_WORKERS=4
      Restart=on-failure
      # The set-up pages ask for no password.
      InaccessiblePaths=-{{ phpmyadmin_folder }}/setup
      NoNewPrivileges=true
      PrivateTmp=true
      ProtectHome=true
      ProtectSystem=full

      [Install]
      WantedBy=multi-user.target

- name: Run phpMyAdmin
  slurmforge.builtin.current_service:
    name: slurmforge-phpmyadmin
    files: [/etc/systemd/system/slurmforge-phpmyadmin.service]
