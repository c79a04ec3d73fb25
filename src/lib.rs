//! slurmforge turns an Ansible inventory into a working Slurm GPU cluster over plain SSH.
//!
//! `docs/architecture.md` is the map of these modules.

pub mod cli;
pub mod cluster;
pub mod config;
pub mod diagnostic;
pub mod engine;
pub mod event;
pub mod files;
pub mod git;
pub mod host;
pub mod inventory;
pub mod modules;
mod pattern;
pub mod pending;
pub mod report;
pub mod secret;
pub mod slurm;
pub mod software;
pub mod ssh;
mod sync;
pub mod template;
pub mod testbed;
pub mod value;
pub mod variables;
pub mod vault;
pub mod window;
pub mod yaml;
