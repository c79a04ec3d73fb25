//! A stand-in for the hosts and for Slurm. The loop, the checks and all decisions are the product's own.
//!
//! It panics as soon as a step breaks one of Slurm's rules.

mod fleet;
mod partitions;
mod rules;
mod run;
mod spec;
mod steps;
mod story;
mod tasks;
mod upgrade;

pub use self::fleet::{Fleet, Power, job};
pub use self::run::Stopped;
pub use self::spec::{Change, Declares, SETTINGS, Spec, Written};
pub use self::story::{Apply, Command, Edit, Event, Story};

pub type Name = &'static str;

pub const CONTROLLERS: [Name; 2] = ["ctl1", "ctl2"];
pub const NODES: [Name; 4] = ["cpu1", "gpu1", "gpu2", "gpu3"];
pub const HOSTS: [Name; 8] = ["ctl1", "ctl2", "db", "cpu1", "gpu1", "gpu2", "gpu3", "login"];
