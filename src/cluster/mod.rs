//! The built-in cluster: its model, its checks, and the planner that decides what changes when.
//!
//! A run has five phases. `observe` looks at the hosts. `layout` and `templates` render the `model`,
//! and `goal` holds back what would harm a job. `checks` refuses what would not work. `plan` makes
//! steps of the rest, and `execute` carries them out. All but the first and the last are pure.

mod accounting;
mod accounts;
mod addresses;
mod checkout;
mod checks;
mod config;
mod daemon;
mod drains;
mod driver;
mod execute;
mod goal;
mod hardware;
pub mod import;
mod layout;
mod ledger;
mod limit;
mod lock;
mod model;
mod observe;
mod parts;
pub mod paths;
mod plan;
mod prune;
mod record;
mod roles;
mod rotate;
mod run;
mod secrets;
mod site;
mod stand_ins;
pub mod starter;
pub mod status;
mod substitute;
mod templates;
#[cfg(test)]
mod tests;
mod texts;
mod upgrade;
pub mod variables;
mod version;

pub use run::{ApplyOptions, Outcome};
pub use site::Site;
pub use substitute::Testbed;
pub use texts::Texts;
pub use upgrade::{Budget, UpgradeOptions};
