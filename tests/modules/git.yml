- hosts: localhost
  gather_facts: false
  vars:
    commit: git -c user.name=t -c user.email=t@example.org commit -qam
    base: { repo: "file://{{ work }}/source", dest: "{{ work }}/clone" }
  environment: { GIT_AUTHOR_DATE: "2020-01-01T00:00:00Z", GIT_COMMITTER_DATE: "2020-01-01T00:00:00Z" }
  tasks:
    - shell: |
        git init -qb main {{ work }}/source && cd {{ work }}/source && echo 1 >file && git add file
        {{ commit }} 1 && git -c user.name=t -c user.email=t@example.org tag -am v1 v1
        git checkout -qb next && echo 2 >file && {{ commit }} 2
        git checkout -q main && echo 3 >file && {{ commit }} 3 && git rev-parse next
      register: next
    - git: &case "{{ base | combine(item) }}"
      loop:
        - {}
        - {}
        - { repo: "{{ work }}/source/" }
        - { version: v1 }
        - { version: v1 }
        - { version: next }
        - { version: "{{ next.stdout }}" }
        - { version: none }
        - { version: main }
        - { dest: "{{ work }}/shallow", depth: 1, version: next }
        - { dest: "{{ work }}/shallow", depth: 1, version: v1 }
        - { dest: "{{ work }}/short", version: "{{ next.stdout[:8] }}" }
        - { dest: "{{ work }}/absent", clone: false, update: false }
        - { dest: "{{ work }}/absent", repo: "{{ work }}/none" }
      register: first
      ignore_errors: true
    - shell: cd {{ work }}/source && echo 4 >file && {{ commit }} 4 && echo mine >../clone/file
    - git: *case
      loop: [{ update: false }, {}, { force: true }, {}]
      register: second
      ignore_errors: true
    - shell: cd {{ work }} && grep . */file && git -C shallow rev-list --count HEAD && git -C clone status -sb
      register: tree
    - copy:
        dest: "{{ work }}/report"
        content: |
          {% for run in first.results + second.results %}
          {{ run.item | to_json | replace(work, '') }}: {{ 'failed' if run is failed else [run.changed, (run.before or '')[:7], run.after[:7]] }}
          {% endfor %}
          {{ tree.stdout }}
