- name: Create Slurm's folders
  file:
    path: "{{ item.path }}"
    state: directory
    owner: "{{ item.owner }}"
    group: "{{ item.owner }}"
    mode: "0755"
  loop:
    - { path: /etc/slurm, owner: root }
    - { path: /var/log/slurm, owner: slurm }
  loop_control: { label: "{{ item.path }}" }
