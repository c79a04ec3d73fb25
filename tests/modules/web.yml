- hosts: localhost
  gather_facts: false
  vars:
    sum: "{{ 'driver' | hash('sha256') }}"
    login: { url_username: admin, url_password: open sesame }
  tasks:
    - shell: |
        cd {{ work }} && mkdir -p www/private got && printf driver | tee www/a.run >www/private/b.run
        printf '{{ '0' * 64 }}  other\n{{ sum }} *a.run\n' >www/SUMS && echo stale >got/stale
        gzip <www/a.run >www/a.encoded
    - get_url: "{{ item | combine({'url': server ~ item.url, 'dest': work ~ '/got/' ~ item.dest}) }}"
      loop:
        - { url: /a.run, dest: a, mode: "0750" }
        - { url: /a.run, dest: a, mode: "0750" }
        - { url: /a.run, dest: a, force: true }
        - { url: /none, dest: a, checksum: "sha256:{{ sum }}" }
        - { url: /a.run, dest: stale, checksum: "sha256:{{ sum | upper }}" }
        - { url: /a.run, dest: listed, checksum: "sha256:{{ server }}/SUMS" }
        - { url: /a.run, dest: wrong, checksum: "sha256:{{ '0' * 64 }}" }
        - { url: /moved/a.run, dest: "" }
        - { url: /moved/a.run, dest: "" }
        - { url: /a.encoded, dest: decoded, checksum: "sha256:{{ sum }}" }
        - { url: /none, dest: none }
        - { url: /a.run, dest: no/folder }
        - { url: /private/b.run, dest: refused }
        - "{{ login | combine({'url': '/private/b.run', 'dest': 'b'}) }}"
      register: downloads
      ignore_errors: true
    - uri: "{{ item | combine({'url': server ~ item.url}) }}"
      loop:
        - { url: /a.run, return_content: true }
        - { url: /echo, headers: { X-Token: 'sesame "\ x' } }
        - { url: /echo, method: POST, body_format: json, body: { a: [1, true] } }
        - { url: /echo, method: PUT, body_format: form-urlencoded, body: { a: "sesame &", b: [1, 2] } }
        - { url: /echo, method: DELETE }
        - { url: /a.run, method: HEAD }
        - { url: /a.encoded, return_content: true }
        - { url: /moved/a.run }
        - { url: /moved/a.run, follow_redirects: none, status_code: 302 }
        - { url: /none, return_content: true }
        - { url: /none, status_code: [200, 404] }
        - "{{ login | combine({'url': '/private/b.run', 'force_basic_auth': true}) }}"
        - { url: /a.run, dest: "{{ work }}/got/saved" }
      register: calls
      ignore_errors: true
    - uri: { url: "{{ server }}/length", method: POST }
      register: empty
    - uri: { url: "{{ server | replace('http:', 'https:') }}", status_code: [200, -1], timeout: 1 }
      register: silent
    - shell: cd {{ work }}/got && ls -A && grep -r . . | sort
      register: tree
    - copy:
        dest: "{{ work }}/report"
        content: |
          {% for run in downloads.results %}
          get_url {{ run.item.url }} {{ run.item.dest }}: {{ 'failed' if run is failed else [run.changed, run.status_code | default(0), run.dest | basename, run.mode, run.size] }}
          {% endfor %}
          {% for run in calls.results %}
          uri {{ run.item.url }}: {{ [run.changed, run is failed, run.status, run.redirected, run.url | replace(server, ''), run.content | default('')] }}
          {% if run.json is defined %}
            {{ run.json.method }} {{ run.json.type }} {{ run.json.token | hash }} {{ run.json.body | replace(' ', '') }}
          {% endif %}
          {% endfor %}
          {{ empty.json }} {{ silent.status }} {{ silent.elapsed is number }}
          {{ tree.stdout }}
