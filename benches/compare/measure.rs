//! Runs programs, and times contenders in turn.

use std::num::NonZeroUsize;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::verdict::show;

/// A program that has succeeded.
pub struct Ran {
    pub seconds: f64,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Result<Ran> {
    let started = Instant::now();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("{command:?}"))?;
    let seconds = started.elapsed().as_secs_f64();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let ran = Ran { seconds, stdout, stderr };
    ensure!(output.status.success(), "{command:?}: {}\n{}", output.status, ran.last_lines());
    Ok(ran)
}

impl Ran {
    /// The run's time, if its recap has so many hosts and none of them changed.
    pub fn unchanged(&self, hosts: usize) -> Result<f64> {
        let unchanged = self.stdout.matches(" changed=0 ").count();
        ensure!(unchanged == hosts, "{unchanged} of {hosts} unchanged:\n{}", self.last_lines());
        Ok(self.seconds)
    }

    fn last_lines(&self) -> String {
        [&self.stdout, &self.stderr].iter().flat_map(|text| text.lines().tail(30)).join("\n")
    }
}

pub struct Contender<'a> {
    name: String,
    runs: usize,
    /// Does the work once, checks that it is done, and returns the seconds that it took.
    run: Box<dyn FnMut() -> Result<f64> + 'a>,
}

impl<'a> Contender<'a> {
    pub fn new(name: &str, runs: NonZeroUsize, run: impl FnMut() -> Result<f64> + 'a) -> Self {
        Self { name: name.into(), runs: runs.get(), run: Box::new(run) }
    }
}

/// Prints and returns each one's median. Their runs are spread evenly among each other, so that a
/// slow minute of the machine hits them all.
pub fn in_turn<const N: usize>(mut contenders: [Contender; N]) -> Result<[f64; N]> {
    let rounds = contenders.iter().map(|contender| contender.runs).max().unwrap_or(0);
    let mut times = [const { Vec::new() }; N];
    for round in 0..rounds {
        for (Contender { name, runs, run }, times) in contenders.iter_mut().zip(&mut times) {
            if round * *runs % rounds < *runs {
                times.push(run().with_context(|| name.clone())?);
            }
        }
    }
    Ok(std::array::from_fn(|index| summarize(&contenders[index].name, "s", &mut times[index])))
}

/// Prints and returns the median.
pub fn summarize(name: &str, unit: &str, figures: &mut [f64]) -> f64 {
    figures.sort_by(f64::total_cmp);
    let count = figures.len();
    let median = f64::midpoint(figures[(count - 1) / 2], figures[count / 2]);
    let (least, most) = (figures[0], figures[count - 1]);
    show(name, median, unit, &format!("median of {count}, from {least:.2} to {most:.2}"));
    median
}
