//! The benchmark: slurmforge, Ansible, Ansible with Mitogen and the floor, in turn on one testbed.
//! `scripts/bench` starts it, and `docs/performance.md` describes it.

#![expect(clippy::print_stdout, reason = "the figures are its output")]

mod ansible;
mod delay;
mod floor;
mod lab;
mod measure;
mod project;
mod scale;
mod site;
mod testbed;
mod upgrade;
mod verdict;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use self::lab::Lab;
use self::site::Site;
use self::verdict::Sheet;

#[derive(Parser)]
#[command(name = "scripts/bench", bin_name = "scripts/bench")]
struct Settings {
    /// The rows to measure [default: all]
    #[arg(value_name = "ROW")]
    rows: Vec<Row>,

    /// The slurmforge to measure
    #[arg(long, env = "SLURMFORGE_BENCH_BINARY", default_value = env!("CARGO_BIN_EXE_slurmforge"))]
    #[arg(value_parser = absolute)]
    binary: PathBuf,

    /// A Python environment with ansible-core and Mitogen
    #[arg(long, env = "SLURMFORGE_BENCH_VENV", value_parser = absolute)]
    venv: PathBuf,

    /// How often whatever takes about a second is run
    #[arg(long, env = "SLURMFORGE_BENCH_RUNS", default_value = "15")]
    runs: NonZeroUsize,

    /// How often Ansible and Mitogen are run
    #[arg(long, env = "SLURMFORGE_BENCH_ANSIBLE_RUNS", default_value = "3")]
    ansible_runs: NonZeroUsize,

    /// How often blank hosts are set up, and the large fleet is planned
    #[arg(long, env = "SLURMFORGE_BENCH_LONG_RUNS", default_value = "1")]
    long_runs: NonZeroUsize,

    /// The compute nodes of each testbed, besides two controllers and a login node
    #[arg(long, env = "SLURMFORGE_BENCH_NODES", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u16).range(2..))]
    nodes: u16,

    /// The hosts of the large fleet
    #[arg(long, env = "SLURMFORGE_BENCH_FLEET", default_value_t = 1000)]
    #[arg(value_parser = clap::value_parser!(u16).range(100..))]
    fleet: u16,

    /// `cargo bench` passes it.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Row {
    /// tests/site, with nothing to change
    Site,
    /// The lab, from blank hosts to its first job
    Blank,
    /// The lab, with nothing to change
    Lab,
    /// One partition limit of the lab, changed and live
    Limit,
    /// Round trips to a compute node of the lab
    Trips,
    /// The lab, over a link with 100 ms of round-trip delay
    Delay,
    /// The rehearsal of a change to the lab, with 10,000 jobs in its queue
    Rehearsal,
    /// The lab, to the newer Slurm under a stream of steps and submissions
    Upgrade,
    /// `plan` for a large fleet, through a jump host
    Fleet,
    /// `validate` for 10,000 hosts
    Validate,
}

impl Settings {
    fn wants(&self, rows: &[Row]) -> bool {
        self.rows.is_empty() || rows.iter().any(|row| self.rows.contains(row))
    }
}

/// Programs run in other folders.
fn absolute(path: &str) -> std::io::Result<PathBuf> {
    std::path::absolute(path)
}

fn main() -> ExitCode {
    let settings = Settings::parse();
    let mut sheet = Sheet::default();
    if settings.wants(&[Row::Validate]) {
        sheet.row("validate", |sheet| scale::validate(&settings, sheet));
    }
    let mut mitogen_limit = None;
    if settings.wants(&[Row::Site, Row::Limit]) {
        let measured = on_the_site(&settings, &mut sheet);
        mitogen_limit = sheet.keep(measured).flatten();
    }
    use Row::{Blank, Delay, Fleet, Limit, Rehearsal, Trips};
    if settings.wants(&[Blank, Row::Lab, Limit, Trips, Delay, Fleet, Rehearsal]) {
        let measured = on_the_lab(&settings, mitogen_limit, &mut sheet);
        sheet.keep(measured);
    }
    if settings.wants(&[Row::Upgrade]) {
        sheet.row("upgrade: the lab, under its jobs", |sheet| upgrade::measure(&settings, sheet));
    }
    sheet.conclude()
}

/// Returns the seconds that Mitogen takes to change a limit, if that row is wanted.
fn on_the_site(settings: &Settings, sheet: &mut Sheet) -> Result<Option<f64>> {
    let site = Site::build(settings)?;
    if settings.wants(&[Row::Site]) {
        sheet.row("site: nothing to change", |sheet| site.unchanged(sheet));
    }
    if !settings.wants(&[Row::Limit]) {
        return Ok(None);
    }
    Ok(sheet.row("limit: the site's, with --tags slurm-config", |_| site.limit_with_mitogen()))
}

fn on_the_lab(settings: &Settings, mitogen_limit: Option<f64>, sheet: &mut Sheet) -> Result<()> {
    let lab = Lab::blank(settings, &[])?;
    if settings.wants(&[Row::Blank]) {
        sheet.row("blank: the lab, to its first job", |sheet| lab.first_job(sheet));
    }
    lab.settle()?;
    if settings.wants(&[Row::Lab]) {
        sheet.row("lab: nothing to change", |sheet| lab.unchanged(sheet));
    }
    if settings.wants(&[Row::Trips]) {
        sheet.row("trips: to a compute node, after login", |sheet| lab.round_trips(sheet));
    }
    if settings.wants(&[Row::Delay]) {
        sheet.row("delay: the lab, 100 ms away", |sheet| lab.delayed(sheet));
    }
    if settings.wants(&[Row::Limit]) {
        sheet.row("limit: the lab's, changed and live", |sheet| lab.limit(mitogen_limit, sheet));
    }
    if settings.wants(&[Row::Fleet]) {
        sheet.row("fleet: plan, through a jump host", |sheet| scale::plan(&lab.testbed, sheet));
    }
    if settings.wants(&[Row::Rehearsal]) {
        sheet.row("rehearsal: with 10,000 jobs", |sheet| lab.rehearsal(sheet));
    }
    Ok(())
}
