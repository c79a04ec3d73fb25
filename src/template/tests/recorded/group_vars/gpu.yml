cpus: 128
label: "{{ inventory_hostname }}-{{ cpus }}"
unset: "{{ missing }}"
