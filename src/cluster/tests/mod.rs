//! The commands, played against a simulated fleet.

mod builds;
mod checks;
mod gpus;
mod guards;
mod layers;
mod mending;
mod operations;
mod properties;
mod released;
mod scenarios;
mod sim;
mod status;
mod systems;
mod takeover;
mod trials;
mod upgrades;
