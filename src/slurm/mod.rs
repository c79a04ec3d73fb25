//! Slurm's formats and rules, with no I/O.

pub mod accounting;
mod changes;
mod conf;
mod config;
pub mod found;
mod gres;
pub mod harm;
pub mod hostlist;
pub mod keys;
pub mod lines;
mod lint;
mod munge_key;
pub mod output;
pub mod overlay;
mod packaging;
pub mod partitions;
mod plugins;
pub mod reasons;
pub mod rehearsal;
mod release;
pub mod site_files;
mod time;
pub mod values;
mod version;

pub use changes::{Daemons, Difference, Effect, What, changes, how_to_empty, setting_changes};
pub use conf::{Conf, ConfSet, Controller, File, Hardware, Node, Partition, Record, Setting};
pub use config::{Config, MEMBER_FILES, Parsed, conceal_secrets, with_password};
pub use gres::{Devices, Gres};
pub use lint::{
    Finding, Subject, findings, findings_of_likeliest, findings_of_upgrade, lint, new_findings,
};
pub use munge_key::MungeKey;
pub use output::NodeState;
pub use packaging::{BUILD_NEEDS, Packaging};
pub use plugins::{Plugin, plugin_files};
pub use release::Release;
pub use time::TimeLimit;
pub use version::Version;
