//! Tests that run the binary. They are one program, so that it is linked once.

mod cli;
mod inventory;
mod sessions;
pub mod support;
pub mod testbed;
mod vault;
