# How long a host waits for a fresh login before it undoes a change of its login rules.
login_undo_seconds: 120

logins_packages:
  Debian: [sssd-ldap, libnss-sss, libpam-sss]
  RedHat: [sssd-ldap, sssd-client, authselect, oddjob-mkhomedir]
