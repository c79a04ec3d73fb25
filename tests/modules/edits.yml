# Each case edits a file of its own, twice. The second time must change nothing.
- hosts: localhost
  gather_facts: false
  vars:
    conf: "a=1\n#b=2\nb=3\nc=4\nb=5"
    marked: "x\n# BEGIN ANSIBLE MANAGED BLOCK\nold\n# END ANSIBLE MANAGED BLOCK\ny\n"
    ini: "top = 1\n[a]\nx = 1\n;y = 2\nx=3\n\n# about b\n[b]\nz\n"
    cases:
      - { old: "{{ conf }}", line: { line: d=6 } }
      - { old: "{{ conf }}", line: { line: c=4 } }
      - { old: "{{ conf }}", line: { line: b=5 } }
      - { old: "{{ conf }}", line: { line: b=9, regexp: "^#?b=" } }
      - { old: "{{ conf }}", line: { line: b=9, regex: "^#?b=", firstmatch: true } }
      - { old: "{{ conf }}", line: { line: c=4, regexp: ^none } }
      - { old: "{{ conf }}\n", line: { line: new, insertafter: ^b= } }
      - { old: "{{ conf }}", line: { line: new, insertafter: ^b=, firstmatch: true } }
      - { old: "{{ conf }}", line: { line: new, insertbefore: c=4$ } }
      - { old: "{{ conf }}", line: { line: new, insertbefore: BOF } }
      - { old: "{{ conf }}", line: { line: new, insertbefore: ^none } }
      - { old: "{{ conf }}", line: { line: a=1, insertafter: ^c } }
      - { old: "{{ conf }}", line: { line: '\1=\g<n>0', regexp: '^(c)=(?P<n>\d)$', backrefs: true } }
      - { old: "{{ conf }}", line: { line: x, regexp: ^none, backrefs: true } }
      - { old: "{{ conf }}", line: { line: "#b=7", search_string: "#b" } }
      - { old: "{{ conf }}", line: { regexp: ^b=, state: absent } }
      - { old: "{{ conf }}", line: { line: c=4, state: absent, mode: "0600" } }
      - { old: "{{ conf }}", line: { line: c=4, mode: "0600" } }
      - { old: "{{ conf }}", line: { line: bad, validate: "grep -q good %s" } }
      - { line: { line: new } }
      - { line: { line: new, create: true, mode: "0640" } }
      - { line: { line: new, state: absent } }
      - { old: "{{ conf }}", block: { block: "one\ntwo" } }
      - { old: "{{ conf }}", block: { block: one, insertafter: ^a, marker: "; {mark} site", marker_end: FIN } }
      - { old: "{{ conf }}", block: { block: one, insertbefore: BOF, append_newline: true } }
      - { old: "{{ conf }}", block: { block: one, insertbefore: ^c, prepend_newline: true } }
      - { old: "{{ conf }}", block: { block: one, insertafter: '(?m)b=2\nb=3' } }
      - { old: "{{ marked }}", block: { block: "new\n" } }
      - { old: "{{ marked }}", block: { state: absent } }
      - { old: "{{ marked }}", block: { block: "" } }
      - { old: "{{ conf }}", block: { state: absent } }
      - { block: { block: one, create: true } }
      - { block: { block: one } }
      - { old: "{{ conf }}", replace: { regexp: '^b=(\d)$', replace: 'B=\1\t;' } }
      - { old: "{{ conf }}", replace: { regexp: '^#.*\n' } }
      - { old: "{{ conf }}", replace: { regexp: '\d', replace: N, after: "#b", before: c= } }
      - { old: "{{ conf }}", replace: { regexp: '\d', replace: N, before: b= } }
      - { old: "{{ conf }}", replace: { regexp: '\d', replace: N, after: none } }
      - { old: "a\r\nb\r\n", replace: { regexp: '\r$' } }
      - { replace: { regexp: a } }
      - { old: "{{ ini }}", ini: { section: a, option: x, value: 5 } }
      - { old: "{{ ini }}", ini: { section: a, option: x, value: 3, no_extra_spaces: true } }
      - { old: "{{ ini }}", ini: { section: a, option: x, values: [3, 4], exclusive: false } }
      - { old: "{{ ini }}", ini: { section: a, option: "y", value: 7 } }
      - { old: "{{ ini }}", ini: { section: a, option: w, value: 7 } }
      - { old: "{{ ini }}", ini: { section: c, option: w, value: 7 } }
      - { old: "{{ ini }}", ini: { option: top, value: 2 } }
      - { old: "{{ ini }}", ini: { section: b, option: q, allow_no_value: true } }
      - { old: "{{ ini }}", ini: { section: a, option: x, state: absent } }
      - { old: "{{ ini }}", ini: { section: a, state: absent } }
      - { ini: { section: a, option: x, value: 1 } }
  tasks:
    - copy: { content: "{{ item.old }}", dest: "{{ work }}/{{ index }}", mode: "0644" }
      when: item.old is defined
      loop: "{{ cases }}"
      loop_control: &indexed { index_var: index }
    - lineinfile: "{{ item['line'] | combine({'path': work ~ '/' ~ index % (cases | length)}) }}"
      when: "'line' in item"
      loop: "{{ cases + cases }}"
      loop_control: *indexed
      register: line
      ignore_errors: true
    - blockinfile: "{{ item['block'] | combine({'path': work ~ '/' ~ index % (cases | length)}) }}"
      when: "'block' in item"
      loop: "{{ cases + cases }}"
      loop_control: *indexed
      register: block
      ignore_errors: true
    - replace: "{{ item['replace'] | combine({'path': work ~ '/' ~ index % (cases | length)}) }}"
      when: "'replace' in item"
      loop: "{{ cases + cases }}"
      loop_control: *indexed
      register: replace
      ignore_errors: true
    - community.general.ini_file: "{{ item['ini'] | combine({'path': work ~ '/' ~ index % (cases | length)}) }}"
      when: "'ini' in item"
      loop: "{{ cases + cases }}"
      loop_control: *indexed
      register: ini
      ignore_errors: true
    - copy:
        dest: "{{ work }}/report"
        content: |
          {% for case in cases %}
          {% set kind = case | list | last %}
          {% set runs = lookup('vars', kind).results[loop.index0::cases | length] %}
          {{ kind }} {{ case[kind] | to_json }}
            changed {{ runs | map(attribute='changed') | list }}, {{ 'failed' if runs[0] is failed else runs[0].msg.split(' and own')[0] | to_json if runs[0] is changed else 'ok' }}
            {{ lookup('file', work ~ '/' ~ loop.index0, rstrip=false, errors='ignore') | to_json }}
          {% endfor %}
