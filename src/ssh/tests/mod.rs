//! The client against real OpenSSH, on loopback.

mod host_keys;
mod lab;
mod logins;
mod passwords;
mod routes;
mod streams;
