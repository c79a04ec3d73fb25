# Only for a node without jobs: a new library cannot talk to the old module until the reboot.
- import_tasks: ../../repository/tasks/install.yml
  vars:
    title: the kernel's headers
    packages: "{{ nvidia_site_names.get('kernel_headers', nvidia_driver.headers) }}"
  when: slurmforge.nvidia.loads_modules

- name: Create the folder for the kernel modules' settings
  file:
    path: /etc/modprobe.d
    state: directory

- name: Keep nouveau off the GPUs
  copy:
    dest: /etc/modprobe.d/slurmforge-nouveau.conf
    mode: "0644"
    content: |
      # Managed by slurmforge.
      blacklist nouveau
      options nouveau modeset=0

# Under a pin of the whole branch, apt would mix in the distribution's driver whenever that is newer.
- when: not nvidia_driver.is_exact
  block:
    - name: Fetch the lists of packages
      apt:
        update_cache: true
        lock_timeout: 1800
      changed_when: false
      when: ansible_facts.os_family == 'Debian'

    - name: Find NVIDIA's newest driver of the branch
      script: resolve-branch.sh {{ [nvidia_packages] | flatten | first | quote }} {{ nvidia_driver.version }}
      register: nvidia_resolved
      changed_when: false

- import_tasks: pin.yml

# apt removes no held package for one that replaces it, as those of another branch do.
- name: Release the driver's packages, which are held again once installed
  shell: >-
    apt-mark showhold | grep -E '^(nvidia-(open|fabricmanager|imex)|libnvidia-nscq|cuda-drivers)(-[0-9]+)?$' |
    xargs -r apt-mark unhold
  changed_when: false
  when: ansible_facts.os_family == 'Debian'

# The branch leads to that same version, and a plan can show it.
- import_tasks: ../../repository/tasks/install.yml
  vars:
    title: the driver
    packages: "{{ nvidia_packages }}"
    version_pattern: "{{ nvidia_driver.pattern }}"
    may_remove: true

- import_tasks: nvlink5.yml
  when: nvidia_driver.nvlink5

# At any other version than the driver's, these two refuse to start.
- import_tasks: ../../repository/tasks/install.yml
  vars:
    title: Fabric Manager
    packages: "{{ nvidia_site_names.get('fabric_manager', nvidia_driver.fabric_packages) }}"
    version_pattern: "{{ nvidia_pattern }}"
    may_remove: true
  when: nvidia_driver.fabric_manager

- import_tasks: ../../repository/tasks/install.yml
  vars:
    title: IMEX
    packages: "{{ nvidia_site_names.get('imex', nvidia_driver.imex_packages) }}"
    version_pattern: "{{ nvidia_pattern }}"
    may_remove: true
  when: nvidia_driver.imex_packages is not none

- name: Load the driver, if that needs no reboot
  script: driver.sh load
  register: nvidia_load
  changed_when: false
  failed_when: nvidia_load.rc not in [0, 3]

- when: nvidia_load.rc | default(0) == 3
  block:
    - name: Reboot into the driver
      reboot:
        # A GPU server's firmware alone can take ten minutes.
        reboot_timeout: 1800

    - name: Make sure that the driver is loaded
      script: driver.sh loaded
      changed_when: false
