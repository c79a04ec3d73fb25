# MUNGE rejects credentials from a host whose clock is off. A host that already runs another time
# service keeps it.
- when: "'chrony' in slurmforge.system_jobs"
  block:
    - name: Name the time servers
      blockinfile:
        path: "{{ time_sync_file }}"
        marker: "# {mark} slurmforge"
        block: |
          {% for server in slurmforge.ntp_servers %}
          server {{ server }} iburst
          {% endfor %}
      when: slurmforge.ntp_servers | length > 0
      notify: Restart chrony

    - name: Run chrony
      systemd:
        name: "{{ time_sync_unit }}"
        state: started
        enabled: true
      when: not slurmforge.testbed
      notify: Wait for the clock
