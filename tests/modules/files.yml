- hosts: localhost
  gather_facts: false
  tasks:
    - shell: |
        cd {{ work }} && mkdir -p tree/sub/deep tree/.hidden parts build
        cd tree && echo one >a.conf && echo two >'b ü.log' && touch .dot sub/deep/d.conf .hidden/e
        printf 'x\nNodeName=n1\n' >sub/c.conf && ln -s a.conf link && touch -t 202001010000 a.conf
        cd ../parts && printf 1 >10-a && echo 2 >20-b && echo 3 >.30 && mkdir folder
        printf 'out:\n\techo $(WORD) >out\nbad:\n\tfalse\n' >../build/Makefile
        printf 'printf "Name? "; read a; printf "Name? "; read b; test -t 0 && echo "$a $b"; exit $1' >../ask
    - find: "{{ item | combine({'paths': work ~ '/' ~ item.paths | default('tree')}) }}"
      loop:
        - {}
        - { recurse: true, patterns: "*.conf,*.log", excludes: "d*" }
        - { recurse: true, depth: 2, file_type: any }
        - { recurse: true, hidden: true, file_type: directory }
        - { file_type: link }
        - { recurse: true, use_regex: true, patterns: '[a-c]\.' }
        - { age: 1w }
        - { recurse: true, age: -1d, size: 5 }
        - { recurse: true, contains: Node }
        - { paths: none }
      register: found
    - fetch: "{{ item }}"
      loop:
        - { src: "{{ work }}/tree/a.conf", dest: "{{ work }}/got" }
        - { src: "{{ work }}/tree/a.conf", dest: "{{ work }}/got" }
        - { src: "{{ work }}/tree/link", dest: "{{ work }}/flat/", flat: true }
        - { src: "{{ work }}/tree/b ü.log", dest: "{{ work }}/flat/link", flat: true }
        - { src: "{{ work }}/none", dest: "{{ work }}/got" }
        - { src: "{{ work }}/none", dest: "{{ work }}/got", fail_on_missing: false }
        - { src: "{{ work }}/tree", dest: "{{ work }}/got" }
      register: fetched
      ignore_errors: true
    - assemble: "{{ item | combine({'src': work ~ '/parts', 'dest': work ~ '/whole'}) }}"
      loop: [{}, {}, { remote_src: false }, { ignore_hidden: true, delimiter: "--" }, { regexp: b$ }]
      register: assembled
    - tempfile: { state: "{{ item }}", path: "{{ work }}", suffix: .x }
      loop: [file, directory]
      register: temporary
    - community.general.make: { chdir: "{{ work }}/build", target: "{{ item }}", params: { WORD: a b } }
      loop: [out, out, bad]
      register: made
      ignore_errors: true
    - expect: "{{ item | combine({'chdir': work}) }}"
      loop:
        - { command: sh ask 0, responses: { '(?i)name\? ': same } }
        - { command: sh ask 3, responses: { 'Name\? ': [one, two] }, echo: true }
        - { command: sh ask 0, responses: { Name: [one] } }
        - { command: sh ask 0, responses: { Other: one }, timeout: 1 }
        - { command: sh ask 0, responses: { Name: one }, creates: ask }
      register: asked
      ignore_errors: true
    - copy:
        dest: "{{ work }}/report"
        content: |
          {% for run in found.results %}
          find {{ run.item | to_json }}: {{ run.matched }} {{ run.files | map(attribute='path') | map('replace', work, '') | sort }}
          {% endfor %}
          {% for run in fetched.results %}
          fetch {{ run.changed }} {{ run is failed }} {{ run.dest | default('') | replace(work, '') }} {{ run.checksum | default('') }}
          {% endfor %}
          {{ lookup('file', work ~ '/flat/link') }} {{ lookup('file', work ~ '/build/out') }}
          {% for run in assembled.results %}
          assemble {{ run.item | to_json }}: {{ run.changed }} {{ run.checksum }}
          {% endfor %}
          {% for run in temporary.results %}
          tempfile {{ run.changed }} {{ run.state }} {{ run.mode }} {{ run.path is match(work ~ '/ansible[.]\w{8}[.]x$') }}
          {% endfor %}
          {% for run in made.results %}
          make {{ run.item }}: {{ run.changed }} {{ run is failed }}
          {% endfor %}
          {% for run in asked.results %}
          expect {{ run is failed }} {{ '' if run is failed and run.rc | default(none) != 3 else [run.changed, run.rc, run.stdout] | to_json }}
          {% endfor %}
