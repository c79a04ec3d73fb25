# Only `slurmforge upgrade` runs this. It builds pyxis against `slurm_headers`, which are not installed yet.
- import_tasks: ../../containers/tasks/build_pyxis.yml
  vars:
    containers_site_names: "{{ package_names | default({}) }}"
    containers_cache: /var/cache/slurmforge
    containers_pyxis: "{{ slurmforge.containers.pyxis }}"
