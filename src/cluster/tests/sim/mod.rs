//! A stand-in for the hosts, for Slurm and for the executor. All decisions are the product's own.
//!
//! It panics as soon as a step breaks one of Slurm's rules.

mod fleet;
mod play;
mod rules;
mod spec;
mod story;

pub use self::fleet::{Fleet, Power, job};
pub use self::play::{Apply, Ended};
pub use self::spec::{Change, Declares, SETTINGS, Spec, Written};
pub use self::story::{Edit, Event, Story};

pub type Name = &'static str;

pub const CONTROLLERS: [Name; 2] = ["ctl1", "ctl2"];
pub const NODES: [Name; 4] = ["cpu1", "gpu1", "gpu2", "gpu3"];
pub const HOSTS: [Name; 8] = ["ctl1", "ctl2", "db", "cpu1", "gpu1", "gpu2", "gpu3", "login"];
