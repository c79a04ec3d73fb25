# Keeps dnf from touching the packages that match `held`. It reads only the last line of an option,
# so they join the site's own.
- name: Read dnf's excludes
  slurp:
    src: /etc/dnf/dnf.conf
  register: repository_dnf_conf

- name: Hold {{ title }}
  lineinfile:
    path: /etc/dnf/dnf.conf
    regexp: ^excludepkgs\s*=
    insertafter: ^\[main\]
    line: excludepkgs={{ (repository_excluded + held) | unique | join(' ') }}
  vars:
    repository_excludes: '(?m)^excludepkgs\s*=(.*)$'
    repository_excluded: "{{ (repository_dnf_conf.content | b64decode | regex_findall(repository_excludes))[-1:] | join | replace(',', ' ') | split }}"
