# RDMA pins memory. Jobs take their limit from slurmd, whose unit lifts it; this is for logins.
- name: Let users lock memory
  copy:
    dest: /etc/security/limits.d/90-slurmforge-fabric.conf
    mode: "0644"
    content: |
      # Managed by slurmforge.
      * - memlock unlimited
