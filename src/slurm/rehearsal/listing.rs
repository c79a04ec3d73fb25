//! What a controller has, as `list.sh` prints it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use itertools::Itertools;

pub const LIST_SCRIPT: &str = include_str!("list.sh");

#[derive(Default)]
pub struct Listing {
    /// By the number that each job and each started task of an array has.
    pub(super) jobs: BTreeMap<u32, ListedJob>,
    /// Each with the accounts that it names.
    pub(super) reservations: BTreeMap<String, Vec<String>>,
    /// When each node got its reason for being out of service, or 0.
    pub(super) nodes: BTreeMap<String, i64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedJob {
    /// As squeue shows it, such as `17_[4-9]`.
    pub id: String,
    pub user: String,
    /// Its array's number, or its own.
    pub array: u32,
    pub(super) state: String,
    pub(super) restarts: u32,
    pub(super) submitted_at: i64,
    pub(super) ends_at: Option<i64>,
}

impl ListedJob {
    /// Whether it waits or runs, and has not begun to end.
    pub(super) fn is_alive(&self) -> bool {
        let states = "PENDING RUNNING SUSPENDED CONFIGURING STOPPED RESIZING SIGNALING \
                      REQUEUE_HOLD SPECIAL_EXIT RESV_DEL_HOLD";
        states.split(' ').contains(&&*self.state)
    }

    pub(super) fn has_started(&self) -> bool {
        !matches!(&*self.state, "PENDING" | "REQUEUE_HOLD" | "SPECIAL_EXIT" | "RESV_DEL_HOLD")
    }

    fn parse(line: &str) -> Option<(u32, Self)> {
        let [number, array, state, restarts, submitted_at, ends_at, user, id] =
            line.split('|').map(str::trim).collect_array()?;
        let job = Self {
            id: id.into(),
            user: user.into(),
            array: array.parse().or(number.parse()).ok()?,
            state: state.into(),
            restarts: restarts.parse().ok()?,
            submitted_at: submitted_at.parse().ok()?,
            ends_at: ends_at.parse().ok(),
        };
        Some((number.parse().ok()?, job))
    }
}

impl Listing {
    pub fn parse(output: &str) -> Result<Self> {
        let mut listing = Self::default();
        for line in output.lines() {
            listing
                .add(line)
                .with_context(|| format!("cannot read this line of Slurm's: {line}"))?;
        }
        Ok(listing)
    }

    fn add(&mut self, line: &str) -> Option<()> {
        match line.split_once(' ')? {
            ("job", fields) => self.jobs.extend([ListedJob::parse(fields)?]),
            ("reservation", fields) => {
                let (accounts, name) = fields.split_once(' ')?;
                let accounts = accounts.split(',').filter(|it| !matches!(*it, "" | "(null)"));
                let accounts = accounts.map(|it| it.trim_start_matches('-').to_lowercase());
                self.reservations.insert(name.into(), accounts.collect());
            }
            ("node", fields) => {
                let (name, since) = fields.split_once(' ')?;
                self.nodes.insert(name.into(), since.parse().unwrap_or(0));
            }
            _ => return None,
        }
        Some(())
    }
}
