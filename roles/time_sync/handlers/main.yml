- name: Restart chrony
  systemd:
    name: "{{ time_sync_unit }}"
    state: restarted
  when: slurmforge.clock.sets_clock

# Whether the clocks agree is checked after the roles.
- name: Wait for the clock
  command: chronyc waitsync 15 1 0 1
  failed_when: false
  changed_when: false
