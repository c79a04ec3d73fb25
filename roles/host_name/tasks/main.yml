# Slurm's daemons find themselves in slurm.conf by the short host name.
- name: Set the host name
  hostname:
    name: "{{ inventory_hostname }}"
  when: ansible_facts.hostname != slurmforge.node_name
