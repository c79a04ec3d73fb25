- name: Create the folders for the dumps and their key
  file:
    path: "{{ item }}"
    state: directory
    owner: root
    mode: "0700"
  loop: ["{{ dumps_folder }}", /etc/slurmforge-dumps]

- when: dumps.keeper is not none
  block:
    - name: Make the key that sends the copies
      user:
        name: root
        generate_ssh_key: true
        ssh_key_type: ed25519
        ssh_key_file: /etc/slurmforge-dumps/key
        ssh_key_comment: slurmforge-dumps

    - name: Read its public half
      slurp:
        src: /etc/slurmforge-dumps/key.pub
      register: dumps_key

- name: Install the script that makes a dump
  copy:
    src: slurmforge-dump.sh
    dest: /usr/local/libexec/slurmforge-dump
    mode: "0755"

- name: Define the dump's service
  copy:
    dest: /etc/systemd/system/slurmforge-dump.service
    mode: "0644"
    content: |
      # Managed by slurmforge.
      [Unit]
      Description=Dump Slurm's accounting database
      After=mariadb.service network-online.target

      [Service]
      Type=oneshot
      Nice=10
      ExecStart=/usr/local/libexec/slurmforge-dump {{ slurmforge.slurm.database.name | quote }} {{ dumps_folder }} {{ dumps.keep }}
      {%- if dumps.keeper %} -p {{ dumps.ssh_port }} {{ dumps.account }}@{{ dumps.keeper }}{% endif +%}

- name: Define the dump's timer
  copy:
    dest: /etc/systemd/system/slurmforge-dump.timer
    mode: "0644"
    content: |
      # Managed by slurmforge.
      [Timer]
      OnCalendar={{ dumps.schedule }}
      Persistent=true

      [Install]
      WantedBy=timers.target

- name: Schedule the dumps
  slurmforge.builtin.current_service:
    name: slurmforge-dump.timer
    files: [/etc/systemd/system/slurmforge-dump.service, /etc/systemd/system/slurmforge-dump.timer]
