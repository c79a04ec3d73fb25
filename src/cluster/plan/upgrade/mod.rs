//! `upgrade`: the changes that need a new version, an empty node or a reboot.

mod abort;
mod awaited;
mod build;
mod control_plane;
mod login_hosts;
mod moves;
mod obstacles;
mod offer;
mod order;
mod preflight;
mod progress;
mod release;
mod rollout;
mod scope;
mod second_hop;
mod staging;
mod strays;
mod switch;
mod tour;

use std::rc::Rc;

pub use self::abort::Abort;
use self::build::BuildSlurm;
use self::control_plane::UpgradeControlPlane;
pub use self::control_plane::{await_backlog, check_reach, digest, restart};
use self::login_hosts::UpgradeLoginHosts;
pub use self::moves::foreign_reason;
pub use self::order::{Order, UpgradeOptions};
use self::preflight::Preflight;
pub use self::progress::Progress;
use self::rollout::RollNodes;
use self::second_hop::AwaitSurvivors;
use self::staging::StageSlurm;
use self::strays::AwaitStrays;
use self::switch::SwitchNodes;
use self::tour::TendHosts;
use super::{Apply, Operation};
pub use crate::window::Budget;

/// In their order. Each finds out for itself whether an earlier run has left it anything to do.
pub fn operations(order: Order) -> Vec<Box<dyn Operation>> {
    let order = Rc::new(order);
    vec![
        Box::new(AwaitStrays),
        Box::new(UpgradeControlPlane::unfinished(Rc::clone(&order))),
        Box::new(Preflight::of_slurm(Rc::clone(&order))),
        Box::new(BuildSlurm::new(Rc::clone(&order))),
        Box::new(Preflight::of_builds(Rc::clone(&order))),
        Box::new(Preflight::of_state(Rc::clone(&order))),
        Box::new(AwaitSurvivors::new(Rc::clone(&order))),
        Box::new(Apply::within_upgrade(order.is_forced, order.limit.clone())),
        // The roles have added the driver's repository by now.
        Box::new(Preflight::of_driver(Rc::clone(&order))),
        Box::new(StageSlurm(Rc::clone(&order))),
        Box::new(UpgradeControlPlane::new(Rc::clone(&order))),
        Box::new(SwitchNodes::new(Rc::clone(&order))),
        Box::new(UpgradeLoginHosts::new(Rc::clone(&order))),
        Box::new(TendHosts::before_nodes(Rc::clone(&order))),
        Box::new(RollNodes::new(Rc::clone(&order))),
        // If nodes have had to drain for their Slurm.
        Box::new(UpgradeLoginHosts::new(Rc::clone(&order))),
        Box::new(TendHosts::after_nodes(order)),
    ]
}
