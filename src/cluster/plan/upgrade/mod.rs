//! `upgrade`: the changes that need a new version or an empty node.

mod abort;
mod build;
mod control_plane;
mod login_hosts;
mod moves;
mod order;
mod preflight;
mod progress;
mod release;
mod rollout;
mod scope;

use std::rc::Rc;

pub use self::abort::Abort;
use self::build::BuildSlurm;
use self::control_plane::UpgradeControlPlane;
pub use self::control_plane::{check_reach, digest, restart};
use self::login_hosts::UpgradeLoginHosts;
pub use self::moves::foreign_reason;
pub use self::order::{Order, UpgradeOptions};
use self::preflight::Preflight;
pub use self::progress::Progress;
use self::rollout::RollNodes;
use super::{Apply, Operation};
pub use crate::window::Budget;

/// In their order. Each finds out for itself whether an earlier run has left it anything to do.
pub fn operations(order: Order) -> Vec<Box<dyn Operation>> {
    let order = Rc::new(order);
    vec![
        Box::new(UpgradeControlPlane::unfinished(Rc::clone(&order))),
        Box::new(Preflight::of_slurm(Rc::clone(&order))),
        Box::new(BuildSlurm::new(Rc::clone(&order))),
        Box::new(Preflight::of_builds(Rc::clone(&order))),
        Box::new(Apply::within_upgrade(order.is_forced, order.limit.clone())),
        // The roles have added the driver's repository by now.
        Box::new(Preflight::of_driver(Rc::clone(&order))),
        Box::new(UpgradeControlPlane::new(Rc::clone(&order))),
        Box::new(RollNodes::new(Rc::clone(&order))),
        Box::new(UpgradeLoginHosts::new(order)),
    ]
}
