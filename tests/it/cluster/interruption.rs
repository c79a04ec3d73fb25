//! Ends an apply halfway, in the ways that a laptop and a network do.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::lab::Lab;
use crate::support::{Run, Sandbox};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill,
    /// Every host drops its connections.
    Reset,
    /// The process stands still, and wakes after the next apply.
    Sleep,
    /// This host's cable is pulled.
    Unplug(&'static str),
}

/// An apply that has just shown its `changes`-th change, or has ended with fewer.
pub struct Underway {
    child: Child,
    pub shown: Vec<String>,
    pub has_ended: bool,
}

impl Underway {
    pub fn after(lab: &Lab, changes: usize) -> Self {
        let mut command = lab.command(&["apply"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let shown = lines.filter(|line| line.starts_with(['+', '~', '!']));
        let shown: Vec<_> = shown.take(changes).collect();
        Self { child, has_ended: shown.len() < changes, shown }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Whether it succeeded, and its errors.
    pub fn finish(mut self) -> (bool, String) {
        let mut rest = Vec::new();
        self.child.stdout.take().unwrap().read_to_end(&mut rest).unwrap();
        let output = self.child.wait_with_output().unwrap();
        (output.status.success(), String::from_utf8_lossy(&output.stderr).into())
    }
}

/// An apply from another folder and HOME.
pub fn apply_from_elsewhere(lab: &Lab) -> Run {
    let elsewhere = Sandbox::new();
    let inventory = lab.sandbox.path("inventory");
    elsewhere.finish(elsewhere.command(&["apply", "--testbed", "-i"]).arg(inventory))
}

/// Breaks an apply after some changes, and has another finish it. False if it had fewer.
pub fn interrupt(lab: &Lab, changes: usize, fault: Fault) -> bool {
    let apply = Underway::after(lab, changes);
    let was_underway = !apply.has_ended;
    match fault {
        Fault::Kill => apply.signal(Signal::KILL),
        _ => apply.signal(Signal::STOP),
    }
    match fault {
        Fault::Kill => {}
        Fault::Sleep => drop(apply_from_elsewhere(lab).success()),
        Fault::Unplug(host) => lab.disconnect(host),
        Fault::Reset => {
            for node in lab.nodes() {
                lab.exec(&node.host, &["pkill", "-KILL", "sshd-session"]);
            }
        }
    }
    apply.signal(Signal::CONT);
    let (_, errors) = apply.finish();
    match fault {
        Fault::Sleep => assert!(!was_underway || errors.contains("lost the lock"), "{errors}"),
        Fault::Unplug(_) => drop(lab.run("up", &[]).success()),
        _ => {}
    }
    apply_from_elsewhere(lab).success();
    was_underway
}
