docker_url: https://download.docker.com/linux/{{ 'rhel' if ansible_facts.os_family == 'RedHat' else ansible_facts.distribution | lower }}
docker_own:
  Debian:
    url: "{{ docker_url }}"
    fingerprint: 9DC858229FC7DD38854AE2D88D81803C0EBFCD88
    suite: "{{ ansible_facts.distribution_release }}"
    components: [stable]
  RedHat:
    url: "{{ docker_url }}/{{ ansible_facts.distribution_major_version }}/$basearch/stable"
    fingerprint: 060A61C51B558A7F742B77AAC52FEB6B621E9F35
