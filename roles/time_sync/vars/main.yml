time_sync_unit: "{{ 'chrony' if ansible_facts.os_family == 'Debian' else 'chronyd' }}"
time_sync_file: "{{ '/etc/chrony/chrony.conf' if ansible_facts.os_family == 'Debian' else '/etc/chrony.conf' }}"
