packages_renamed: "{{ packages_by_packaging.get(slurmforge.slurm_packaging, {}).get(ansible_facts.os_family, {}) }}"
packages_by_job: "{{ packages_by_family[ansible_facts.os_family] | combine(packages_renamed, package_names) }}"
packages_of_slurm: "{{ slurmforge.slurm_jobs | map('extract', packages_by_job) | flatten }}"
packages_of_system: "{{ slurmforge.system_jobs | map('extract', packages_by_job) | flatten }}"
# A package that joins the others must not take them to a newer version: rpm would restart the daemons.
packages_slurm_version: >-
  {{ slurmforge.slurm_installed if (slurmforge.slurm_installed ~ '.').startswith(slurmforge.slurm_version ~ '.')
     else slurmforge.slurm_version }}
