cluster_groups:
  vision: { gid: 3001 }
cluster_users:
  ann:
    uid: 2001
    groups: [vision]
    account: vision
    ssh_keys: ["{{ lookup('file', '$SANDBOX/ann.pub') }}"]
admin_ssh_keys: ["{{ lookup('file', '$SANDBOX/admin.pub') }}"]
admin_users: [testbed]
pam_slurm_adopt: true
login_ssh_sources: [198.18.0.0/15]
login_undo_seconds: 120
cluster_ldap_password: not-for-the-testbed
cluster_ldap:
  uri: ldap://ctl
  base: o=lab
  bind_dn: cn=reader,o=lab
  ca_certificate: "{{ lookup('file', '$SANDBOX/ca.pem') }}"

slurm_qos:
  single: { MaxJobsPerUser: 1, MaxWall: 4:00:00, MaxTRESPerUser: { mem: 1536M }, Flags: NoDecay }
slurm_accounts:
  research: { Fairshare: 10 }
  vision: { parent: research, QOS: [normal, single] }
  guests: { users: [lena] }

shared_folders:
  /home:
  /scratch: { source: tmpfs, type: tmpfs, options: size=8m }
slurm_db_dumps: { keep: 2 }
slurm_db_phpmyadmin: true
