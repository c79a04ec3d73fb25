# Only `slurmforge upgrade` runs this, on a host that has no job.
- name: Reboot
  reboot:
    # A server with eight GPUs and new firmware takes its time.
    reboot_timeout: 3600
    # A unit that failed is no reason to wait. The node's checks come next.
    test_command: timeout 900 systemctl is-system-running --wait | grep -qE 'running|degraded'
