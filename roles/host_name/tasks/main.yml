# Slurm's daemons find themselves in slurm.conf by the short host name.
- name: Set the host name
  hostname:
    name: "{{ slurmforge.base.host_name }}"
  when: ansible_facts.hostname != slurmforge.base.host_name.split('.')[0] and not slurmforge.is_as_found
