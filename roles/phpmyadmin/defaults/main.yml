phpmyadmin_folder: "{{ '/usr/share/phpmyadmin' if ansible_facts.os_family == 'Debian' else '/usr/share/phpMyAdmin' }}"
phpmyadmin_user: "{{ 'www-data' if ansible_facts.os_family == 'Debian' else 'apache' }}"
