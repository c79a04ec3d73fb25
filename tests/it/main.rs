//! Tests that run the binary. They are one program, so that it is linked once.

mod cli;
pub mod cluster;
mod file_modules;
mod init;
mod inventory;
mod packages;
mod playbooks;
mod reference;
mod sessions;
pub mod support;
mod system;
pub mod testbed;
mod validate;
mod vault;
mod web_server;
