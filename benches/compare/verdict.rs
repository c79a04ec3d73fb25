//! Prints each row as it is measured, and whether it meets its targets.

use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;

/// A bound that a figure must keep, then one that it is meant to keep.
#[derive(Clone, Copy)]
pub enum Targets {
    AtLeast(f64, f64),
    AtMost(f64, f64),
}

#[derive(Default)]
pub struct Sheet {
    /// The targets that had to hold and did not, and the rows that could not be measured.
    faults: usize,
}

impl Sheet {
    /// A row that fails does not keep the others from being measured.
    pub fn row<T>(&mut self, title: &str, work: impl FnOnce(&mut Self) -> Result<T>) -> Option<T> {
        println!("\n{title}");
        let started = Instant::now();
        let result = work(self);
        println!("  (measured in {} s)", started.elapsed().as_secs());
        self.keep(result)
    }

    pub fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        if let Err(error) = &result {
            println!("  FAILED: {error:#}");
            self.faults += 1;
        }
        result.ok()
    }

    pub fn judge(&mut self, name: &str, figure: f64, unit: &str, targets: Targets) {
        let (sign, must, goal, holds): (_, _, _, fn(&f64, &f64) -> bool) = match targets {
            Targets::AtLeast(must, goal) => ('≥', must, goal, f64::ge),
            Targets::AtMost(must, goal) => ('≤', must, goal, f64::le),
        };
        let verdict = |bound| {
            format!("{sign} {bound} {}", if holds(&figure, &bound) { "holds" } else { "MISSED" })
        };
        show(name, figure, unit, &format!("must {}; goal {}", verdict(must), verdict(goal)));
        self.faults += usize::from(!holds(&figure, &must));
    }

    pub fn conclude(self) -> ExitCode {
        if self.faults == 0 {
            println!("\nEverything that must hold does.");
            return ExitCode::SUCCESS;
        }
        println!("\n{} missed or failed.", self.faults);
        ExitCode::FAILURE
    }
}

pub fn show(name: &str, figure: f64, unit: &str, remark: &str) {
    println!("  {name:34} {figure:8.2} {unit:3}  {remark}");
}
