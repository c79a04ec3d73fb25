//! Scenarios of the built-in cluster, on real Slurm. They assert what Slurm itself reports.

mod agreement;
mod example;
mod from_source;
mod gpus;
mod hosts;
mod interruption;
pub mod lab;
mod live;
mod mending;
mod placeholders;
mod platform;
mod policy;
mod rehearsal;
mod sources;
mod status;
mod switch;
mod upgrade;
