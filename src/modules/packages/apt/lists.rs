//! apt's lists of packages: how old they are, and their update.

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::host::{Command, Doubt, Effect, Fact, Output};

/// When the lists were last updated, by the host's clock.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ListTimes;

#[derive(Clone, Copy)]
pub struct Times {
    pub now: i64,
    pub updated: i64,
}

impl Fact for ListTimes {
    type Answer = Times;

    fn command(_keys: &[Self]) -> Command {
        Command::shell(include_str!("../scripts/apt_lists.sh"))
    }

    fn parse(_keys: &[Self], output: &Output) -> Result<Vec<Times>> {
        let text = output.text();
        let times = text.lines().filter_map(|line| line.parse().ok()).collect_tuple();
        let (now, updated) = times.context("cannot tell the age of apt's lists")?;
        Ok(vec![Times { now, updated }])
    }
}

/// Updates the lists, in so many attempts. It prints their [`Times::updated`] before and after.
pub fn update(lock_timeout: u32, attempts: u32, longest_delay: u32) -> Command {
    let numbers = [lock_timeout, attempts, longest_delay].map(|number| number.to_string());
    Command::script(include_str!("../scripts/apt_update.sh"), numbers)
}

/// After an update or a new source, a plan cannot tell that a package is not on offer.
pub fn outdated() -> Effect {
    Effect::raises(Doubt::Slight)
}
