//! Slurm's formats and rules, with no I/O.

pub mod hostlist;
