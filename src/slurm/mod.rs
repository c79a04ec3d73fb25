//! Slurm's formats and rules, with no I/O.

pub mod accounting;
mod changes;
mod conf;
mod gres;
pub mod hostlist;
pub mod keys;
mod lint;
pub mod output;
mod packaging;
mod plugins;
mod release;
mod time;
pub mod values;

pub use changes::{Daemons, Difference, Effect, What, changes, how_to_empty, setting_changes};
pub use conf::{Conf, ConfSet, Controller, File, Hardware, Node, Partition, Record, Setting};
pub use gres::{Devices, Gres};
pub use lint::{Finding, Subject, findings, lint};
pub use output::NodeState;
pub use packaging::Packaging;
pub use plugins::{Plugin, plugin_files};
pub use release::Release;
pub use time::TimeLimit;
