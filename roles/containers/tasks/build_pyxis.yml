- name: Look for a pyxis that fits this Slurm
  stat:
    path: "{{ containers_pyxis.plugin }}"
    get_checksum: false
    get_mime: false
    get_attributes: false
  register: containers_built

- when: not containers_built.stat.exists
  block:
    - import_tasks: ../../repository/tasks/install.yml
      vars:
        title: a compiler for pyxis
        packages: "{{ containers_site_names.get('compiler', slurmforge.package_names.compiler) }}"

    - import_tasks: download.yml
      vars:
        title: pyxis
        folder_url: "{{ slurmforge.containers.pyxis_url }}"
        files: ["{{ containers_pyxis.archive }}"]

    - name: Build pyxis
      script: build-pyxis.sh {{ containers_cache }}/{{ containers_pyxis.archive }} {{ containers_pyxis.slurm_release }} {{ containers_pyxis.plugin }} {{ containers_staged_headers | default('') }}
