//! Scenarios of the built-in cluster, on real Slurm. They assert what Slurm itself reports.

pub mod lab;
