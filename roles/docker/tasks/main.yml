- name: Look for a Docker that the host has
  stat:
    path: /usr/bin/dockerd
    get_checksum: false
    get_mime: false
    get_attributes: false
  register: docker_daemon

# Docker's own packages would replace the distribution's, and stop its containers.
- when: not docker_daemon.stat.exists
  block:
    - import_tasks: ../../repository/tasks/add.yml
      vars:
        docker_vendor: "{{ docker_own[ansible_facts.os_family] | combine({'name': 'docker', 'key': docker_url ~ '/gpg'}) }}"
        repositories: "{{ [docker_vendor] if slurmforge.docker_repositories is none else slurmforge.docker_repositories }}"

    - import_tasks: ../../repository/tasks/install.yml
      vars:
        title: Docker
        packages: "{{ (package_names | default({})).get('docker', slurmforge.package_names.docker) }}"

- name: Run Docker
  systemd:
    name: docker
    state: started
    enabled: true
