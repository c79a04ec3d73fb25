# Fetches the `files` at `folder_url` into the cache. None is kept unless its checksum is right.
- name: Find the checksums of {{ title }}
  assert:
    that: slurmforge.containers.checksum_list is not none or item in slurmforge.containers.checksums
    fail_msg: "`download_checksums` lacks {{ item }}"
    quiet: true
  loop: "{{ files }}"

- name: Download {{ title }}
  get_url:
    url: "{{ folder_url }}/{{ item }}"
    dest: "{{ containers_cache }}/{{ item }}"
    checksum: sha256:{{ slurmforge.containers.checksum_list or slurmforge.containers.checksums[item] }}
    mode: "0644"
  loop: "{{ files }}"
