//! Plays, roles, tasks, handlers and variable precedence. Knows nothing of Slurm.
