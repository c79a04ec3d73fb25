# SchedMD asks for at least 4 GiB, and at most half of the memory.
slurm_db_buffer_pool_mb: "{{ [4096, ansible_facts.memtotal_mb // 1024 * 256 or 128] | min if slurmforge.slurm.database.owns_memory else 128 }}"
