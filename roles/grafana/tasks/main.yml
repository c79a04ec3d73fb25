- import_tasks: ../../repository/tasks/add.yml
  vars:
    grafana_own: "{{ grafana_vendor[ansible_facts.os_family] | combine({'name': 'grafana', 'fingerprint': grafana_fingerprint}) }}"
    repositories: "{{ [grafana_own] if slurmforge.monitoring.grafana_repositories is none else slurmforge.monitoring.grafana_repositories }}"

- import_tasks: ../../repository/tasks/install.yml
  vars:
    title: Grafana
    packages: "{{ (package_names | default({})).get('grafana', slurmforge.package_names.grafana) }}"
  when: slurmforge.monitoring.grafana_version is none

- when: slurmforge.monitoring.grafana_version is not none
  vars:
    title: Grafana
    packages: "{{ (package_names | default({})).get('grafana', slurmforge.package_names.grafana) }}"
    version_pattern: "{{ slurmforge.monitoring.grafana_version }}"
    held: "{{ packages }}"
  block:
    - import_tasks: ../../repository/tasks/install.yml

    - import_tasks: ../../repository/tasks/exclude.yml
      when: ansible_facts.os_family == 'RedHat'

- name: Create Grafana's folders
  file:
    path: "{{ item }}"
    state: directory
  loop:
    - /etc/grafana/provisioning/datasources
    - /etc/grafana/provisioning/dashboards
    - /etc/grafana/slurmforge-dashboards
    - /etc/systemd/system/grafana-server.service.d

- name: Look for the admin's password
  stat:
    path: "{{ grafana_password_file }}"
    get_checksum: false
    get_mime: false
  register: grafana_password

# It is made on the host and stays there. Grafana reads it at its first start.
- name: Make the admin's password
  script: make-password.sh {{ grafana_password_file }}
  when: not grafana_password.stat.exists

- name: Configure Grafana
  copy:
    src: "{{ item.src }}"
    dest: "{{ item.dest }}"
    mode: "0644"
  loop:
    - { src: cluster.json, dest: /etc/grafana/slurmforge-dashboards/cluster.json }
    - { src: dashboards.yml, dest: /etc/grafana/provisioning/dashboards/slurmforge.yml }
    - { src: service.conf, dest: /etc/systemd/system/grafana-server.service.d/slurmforge.conf }
  loop_control: { label: "{{ item.dest }}" }

- name: Give Grafana its data source
  copy:
    dest: /etc/grafana/provisioning/datasources/slurmforge.yml
    mode: "0644"
    content: |
      # Managed by slurmforge.
      apiVersion: 1
      datasources:
        - name: Cluster
          uid: slurmforge
          type: prometheus
          access: proxy
          url: http://{{ slurmforge.monitoring.prometheus_listen }}

- name: Run Grafana
  slurmforge.builtin.current_service:
    name: grafana-server
    files:
      - /usr/share/grafana/VERSION
      - /etc/grafana/provisioning/dashboards/slurmforge.yml
      - /etc/grafana/provisioning/datasources/slurmforge.yml
      - /etc/systemd/system/grafana-server.service.d/slurmforge.conf
