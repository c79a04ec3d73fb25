database_folder: "{{ '/etc/mysql/mariadb.conf.d' if ansible_facts.os_family == 'Debian' else '/etc/my.cnf.d' }}"
