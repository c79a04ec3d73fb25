# Only for a node without jobs: a new library cannot talk to the old module until the reboot.
- import_tasks: ../../repository/tasks/install.yml
  vars:
    title: the kernel's headers
    packages: "{{ nvidia_site_names.get('kernel_headers', nvidia_kernel_packages[ansible_facts.os_family]) }}"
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

- import_tasks: pin.yml
  vars:
    nvidia_pin: "{{ nvidia_driver.pattern }}"

- import_tasks: ../../repository/tasks/install.yml
  vars:
    title: the driver
    packages: "{{ nvidia_site_names.get('nvidia_driver', nvidia_driver.packages) }}"
    version_pattern: "{{ nvidia_driver.pattern }}"
    may_remove: true

- name: Ask which version of the branch was installed
  script: driver.sh version
  register: nvidia_installed
  changed_when: false
  when: not nvidia_driver.is_exact

# At any other version than the driver's, it refuses to start.
- import_tasks: ../../repository/tasks/install.yml
  vars:
    title: Fabric Manager
    packages: "{{ nvidia_site_names.get('fabric_manager', nvidia_driver.fabric_packages) }}"
    version_pattern: "{{ nvidia_driver.version if nvidia_driver.is_exact else nvidia_installed.stdout | default(nvidia_driver.version) | trim }}-*"
    may_remove: true
  when: nvidia_driver.fabric_manager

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
