//! The goal, the checks and the planner, played against a simulated fleet.

mod checks;
mod guards;
mod properties;
mod scenarios;
mod sim;
mod status;
mod takeover;
