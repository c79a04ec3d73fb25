- when: slurmforge.base.replaced_files | length > 0
  block:
    - name: Create the folder for the site's own files
      file:
        path: /var/lib/slurmforge/original
        state: directory
        mode: "0700"

    - name: Keep a copy of each file that is to be replaced
      copy:
        src: "{{ item }}"
        dest: /var/lib/slurmforge/original/{{ item | basename }}
        remote_src: true
        force: false
        mode: "0600"
      loop: "{{ slurmforge.base.replaced_files }}"
      diff: false
