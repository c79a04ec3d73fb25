# For the role of an optional part, so that its tag brings its packages along. No daemon starts.
#   install_job       the key under which `package_names` may have the site's own names
#   install_defaults  the names by distribution family
#   install_is_new    whether apt's lists are to be fetched first
- name: Install the packages for {{ install_job }}
  apt:
    name: "{{ (package_names | default({})).get(install_job, install_defaults.Debian) }}"
    install_recommends: false
    update_cache: "{{ install_is_new }}"
    policy_rc_d: 101
  when: ansible_facts.os_family == 'Debian'

- name: Install the packages for {{ install_job }}
  dnf:
    name: "{{ (package_names | default({})).get(install_job, install_defaults.RedHat) }}"
    install_weak_deps: false
  when: ansible_facts.os_family == 'RedHat'
