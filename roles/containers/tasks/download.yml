# Fetches the `files` at `folder_url` into the cache. None is kept unless its checksum is right.
- name: Find the checksums of {{ title }}
  assert:
    that: slurmforge.containers.download_checksums.list is not none or item in slurmforge.containers.download_checksums.by_file
    fail_msg: "`download_checksums` lacks {{ item }}"
    quiet: true
  loop: "{{ files }}"

- name: Download {{ title }}
  get_url:
    url: "{{ folder_url }}/{{ item }}"
    dest: "{{ containers_cache }}/{{ item }}"
    checksum: sha256:{{ slurmforge.containers.download_checksums.list or slurmforge.containers.download_checksums.by_file[item] }}
    mode: "0644"
  loop: "{{ files }}"
