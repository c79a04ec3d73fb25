packages_by_job: "{{ packages_by_family[ansible_facts.os_family] | combine(package_names) }}"
packages_of_slurm: "{{ slurmforge.slurm_jobs | map('extract', packages_by_job) | flatten }}"
packages_of_system: "{{ slurmforge.system_jobs | map('extract', packages_by_job) | flatten }}"
