# Each case is unpacked into a folder of its own: twice, and again after a file is damaged.
- hosts: localhost
  gather_facts: false
  vars:
    tar: "{{ work }}/www/nhc.tgz"
    cases:
      - { src: "{{ tar }}", remote_src: true, list_files: true }
      - { src: "{{ tar }}", mode: "go-rwx" }
      - { src: "{{ server }}/nhc.tgz", remote_src: true, extra_opts: [--strip-components=1] }
      - { src: "{{ tar }}", remote_src: true, exclude: [nhc/bin] }
      - { src: "{{ tar }}", remote_src: true, include: [nhc/conf] }
      - { src: "{{ tar }}", remote_src: true, creates: "{{ work }}/out/5/nhc" }
      - { src: "{{ work }}/nhc.zip", remote_src: true, list_files: true }
      - { src: "{{ work }}/nhc/conf", remote_src: true }
      - { src: "{{ work }}/none", remote_src: true }
  tasks:
    - shell: |
        cd {{ work }} && mkdir -p www nhc/bin out && cd out && mkdir 0 1 2 3 4 5 6 7 8 && cd ..
        echo right >nhc/conf && echo run >'nhc/bin/ü b' && chmod 755 nhc/bin/* && ln -s conf nhc/link
        tar --sort=name -czf www/nhc.tgz nhc
        rm nhc/link nhc/bin/* && echo run >nhc/bin/run && git init -q && git add nhc
        TZ=UTC git archive -o nhc.zip "$(git write-tree)"
    - unarchive: &case "{{ item | combine({'dest': work ~ '/out/' ~ index % (cases | length)}) }}"
      loop: "{{ cases + cases }}"
      loop_control: { index_var: index }
      register: runs
      ignore_errors: true
    - shell: find {{ work }}/out -name conf | while read -r file; do echo damaged >"$file"; done
    - unarchive: *case
      loop: "{{ cases }}"
      loop_control: { index_var: index }
      register: repairs
      ignore_errors: true
    - shell: cd {{ work }}/out && { find . -mindepth 2 -printf '%p %y %m\n'; grep -r . .; } | sort
      register: tree
    - copy:
        dest: "{{ work }}/report"
        content: |
          {% for run in repairs.results %}
          {{ loop.index0 }} {{ (runs.results[loop.index0::cases | length] + [run]) | map(attribute='changed') | list }} {{ run is failed }} {{ run is skipped }} {{ run.files | default([]) }}
          {% endfor %}
          {{ tree.stdout }}
