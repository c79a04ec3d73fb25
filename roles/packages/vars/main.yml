packages_by_key: "{{ slurmforge.package_names | combine(slurmforge.packages.renamed, package_names) }}"
packages_of_slurm: "{{ slurmforge.packages.of_slurm | map('extract', packages_by_key) | flatten }}"
packages_of_system: "{{ slurmforge.packages.of_system | map('extract', packages_by_key) | flatten }}"
