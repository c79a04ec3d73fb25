- hosts: all
  gather_facts: false
  tasks:
    - {debug: {msg: a}, register: a}
    - {debug: {var: missing}, register: b}
    - {set_fact: {x: "yes", y: "1"}, register: c}
    - {assert: {that: true}, register: d}
    - {assert: {that: [true, 1 == 2], fail_msg: [one, two]}, register: e, ignore_errors: true}
    - {debug: {msg: a}, when: 1 == 2, register: f}
    - {debug: {msg: a}, loop: [1], when: false, register: g}
    - {fail: {msg: a}, loop: [1, 2], when: item == 1, register: h, ignore_errors: true}
    - {debug: {msg: a, verbosity: 1}, register: i}
    - {fail: {msg: a}, failed_when: false, register: j}
    - {debug: {msg: a}, until: false, retries: 2, delay: 0, register: k, ignore_errors: true}
    - {debug: {msg: a}, until: l.attempts == 2, retries: 2, delay: 0, register: l}
    - {fail: {msg: a}, retries: 1, delay: 0, register: m, ignore_errors: true}
    - {debug: {msg: a}, loop: [1, 2, 3], loop_control: {break_when: item == 2}, register: n}
    - {debug: {msg: a}, loop: [], register: o}
    - {debug: {msg: "{{ p | default('none') is mapping }}"}, loop: [1, 2], register: p}
    - {debug: {msg: "{{ missing }}"}, failed_when: false, register: q, ignore_errors: true}
    - {debug: {msg: "{{ ansible_loop }}"}, loop: [a, b], loop_control: {extended: true, index_var: n}, register: r}
    - {set_fact: x=yes z=3}
    - copy:
        dest: "{{ out }}/results"
        content: |
          {% macro show(r) %}{{ r | dict2items | rejectattr('key', 'in', ['exception', 'results']) | items2dict | to_json(sort_keys=true) }}{% endmacro %}
          {% for r in [a, c, d, e, f, g, h, i, j, k, l, m, n, o, p, r] %}
          {{ show(r) }}
          {% for item in r.results | default([]) %}
            {{ show(item) }}
          {% endfor %}
          {% endfor %}
          {{ b.keys() | reject('eq', 'warnings') | sort }} {{ q is failed }} {{ [x, y, z] }}
