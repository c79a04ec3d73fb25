# Not a template file, whose lookup would make every run gather all facts.
sssd_conf: |
  [sssd]
  domains = cluster
  {# On Debian, systemd starts these through sockets, which fail if they are named here too. #}
  {% if ansible_facts.os_family != 'Debian' %}
  services = nss, pam, ssh
  {% endif %}

  [domain/cluster]
  {% for key, value in slurmforge.logins.directory.settings.items() %}
  {{ key }} = {{ value }}
  {% endfor %}
