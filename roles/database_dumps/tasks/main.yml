# It runs on the host that makes the dumps and on the one that keeps their copies. Each tells the
# other its public key. In a run that has only one of them, those keys stay as they are.
- name: Create the folders for the scripts and the dumps
  file:
    path: "{{ item }}"
    state: directory
  loop: [/usr/local/libexec, "{{ dumps_folder | dirname }}"]

- name: Install the script that stores a dump
  copy:
    src: slurmforge-keep-dump.sh
    dest: /usr/local/libexec/slurmforge-keep-dump
    mode: "0755"

- import_tasks: maker.yml
  when: inventory_hostname == dumps.maker

- import_tasks: keeper.yml
  when: inventory_hostname == dumps.keeper

- name: Pin the key of the host that keeps the copies
  copy:
    dest: /etc/slurmforge-dumps/known_hosts
    content: "keeper {{ hostvars[dumps.keeper].dumps_host_key.content | b64decode }}"
    mode: "0644"
  when:
    - inventory_hostname == dumps.maker and dumps.keeper is not none
    - hostvars[dumps.keeper].dumps_host_key.content is defined
