//! What an admin can ask for. Each change of the cluster goes through the one loop of `driver`.

mod aftermath;
mod change;
mod connected;
mod driver;
pub mod import;
pub mod init;
mod site;
mod stand_ins;
pub mod status;
mod substitute;

pub use self::change::Outcome;
#[cfg(test)]
pub(super) use self::driver::{Backend, Driver, IfBusy, Request};
#[cfg(test)]
pub(super) use self::site::Absent;
pub use self::site::Site;
pub use self::substitute::Testbed;
