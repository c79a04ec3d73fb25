- name: Restart chrony
  systemd:
    name: "{{ time_sync_unit }}"
    state: restarted
  when: not slurmforge.testbed
