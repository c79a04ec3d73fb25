- name: Create the account that receives the copies
  user:
    name: "{{ dumps.account }}"
    system: true
    home: "{{ dumps_home }}"
    shell: /bin/sh
    create_home: false

# Its keys are root's, so that it cannot give itself another.
- name: Create that account's folders
  file:
    path: "{{ item.path }}"
    state: directory
    owner: "{{ item.owner }}"
    mode: "{{ item.mode }}"
  loop:
    - { path: "{{ dumps_home }}", owner: root, mode: "0755" }
    - { path: "{{ dumps_home }}/.ssh", owner: root, mode: "0755" }
    - { path: "{{ dumps_folder }}", owner: "{{ dumps.account }}", mode: "0700" }
  loop_control: { label: "{{ item.path }}" }

- name: Let the database's host send dumps, and do nothing else
  copy:
    dest: "{{ dumps_home }}/.ssh/authorized_keys"
    mode: "0644"
    content: |
      restrict,command="/usr/local/libexec/slurmforge-keep-dump {{ dumps_folder }} {{ dumps.keep }}" {{ hostvars[dumps.maker].dumps_key.content | b64decode | trim }}
  when: hostvars[dumps.maker].dumps_key.content is defined

- name: Read this host's key
  slurp:
    src: /etc/ssh/ssh_host_ed25519_key.pub
  register: dumps_host_key
