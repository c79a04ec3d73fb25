//! The real window against a seeded model of a busy cluster, beside fixed batches.
//!
//! `docs/upgrade.md` describes the model, and gives what this prints.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Budget, Node, Standing, choose};

const NODES: usize = 1000;
const GPUS: usize = 8;
const BUSY_GPUS: usize = NODES * GPUS * 9 / 10;
const BUDGET: Budget = Budget::Percent(10);

const HOUR: i64 = 3600;
const WEEK: i64 = 168 * HOUR;
const SHORTEST_JOB: i64 = 300;
const UPDATE: i64 = HOUR / 3;

/// Nodes, and GPUs on each. A job is one of these at random.
const SHAPES: [(usize, usize); 10] =
    [(1, 1), (1, 1), (1, 1), (1, 1), (1, 2), (1, 2), (1, 4), (1, 8), (1, 8), (4, 8)];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Strategy {
    Window,
    /// As Ansible's `serial`: a batch is updated once all of it is empty.
    Batches,
    /// The next batch waits for the last, but each node is updated as soon as it is empty.
    LooseBatches,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    JobEnds { node: usize, gpus: usize, limit: i64 },
    Updated { node: usize },
}

#[derive(Clone, Default)]
struct Machine {
    busy: usize,
    /// When each job's time limit ends. The window never learns when one will really end.
    limits: Vec<i64>,
    is_held: bool,
    is_updating: bool,
    is_done: bool,
}

struct Cluster {
    random: StdRng,
    now: i64,
    events: BinaryHeap<Reverse<(i64, Event)>>,
    machines: Vec<Machine>,
    /// The nodes in service, by their free GPUs.
    open: [BTreeSet<usize>; GPUS + 1],
    held: BTreeSet<usize>,
    next_shape: (usize, usize),
    busy: usize,
    idle_held: usize,
    idle_seconds: i64,
}

impl Cluster {
    /// After two weeks of jobs.
    fn warm(seed: u64) -> Self {
        let mut cluster = Self {
            random: StdRng::seed_from_u64(seed),
            now: 0,
            events: BinaryHeap::new(),
            machines: vec![Machine::default(); NODES],
            open: Default::default(),
            held: BTreeSet::new(),
            next_shape: SHAPES[0],
            busy: 0,
            idle_held: 0,
            idle_seconds: 0,
        };
        cluster.open[GPUS].extend(0..NODES);
        while cluster.now < 2 * WEEK {
            cluster.advance();
        }
        cluster
    }

    fn change(&mut self, node: usize, edit: impl FnOnce(&mut Machine)) {
        let machine = &mut self.machines[node];
        self.open[GPUS - machine.busy].remove(&node);
        self.busy -= machine.busy;
        self.idle_held -= if self.held.remove(&node) { GPUS - machine.busy } else { 0 };
        edit(machine);
        self.busy += machine.busy;
        if machine.is_held {
            self.held.insert(node);
            self.idle_held += GPUS - machine.busy;
        } else {
            self.open[GPUS - machine.busy].insert(node);
        }
    }

    /// Starts jobs in order, each on the fullest nodes that fit, up to the load.
    fn schedule(&mut self) {
        while self.busy < BUSY_GPUS {
            let (count, gpus) = self.next_shape;
            let nodes = self.open[gpus..].iter().flatten().copied().take(count).collect_vec();
            if nodes.len() < count {
                return;
            }
            let stretch = ((WEEK / SHORTEST_JOB) as f64).powf(self.random.random());
            let length = SHORTEST_JOB as f64 * stretch;
            let asked = length * self.random.random_range(1.0..3.0);
            let (end, limit) = (self.now + length as i64, self.now + WEEK.min(asked as i64));
            for node in nodes {
                self.change(node, |it| {
                    it.busy += gpus;
                    it.limits.push(limit);
                });
                self.events.push(Reverse((end, Event::JobEnds { node, gpus, limit })));
            }
            self.next_shape = SHAPES[self.random.random_range(0..SHAPES.len())];
        }
    }

    /// Goes to the next event, and returns its node.
    fn advance(&mut self) -> usize {
        self.schedule();
        let Reverse((at, event)) = self.events.pop().unwrap();
        self.idle_seconds += (at - self.now) * self.idle_held as i64;
        self.now = at;
        match event {
            Event::JobEnds { node, gpus, limit } => {
                self.change(node, |it| {
                    it.busy -= gpus;
                    it.limits.remove(it.limits.iter().position(|&it| it == limit).unwrap());
                });
                node
            }
            Event::Updated { node } => {
                self.change(node, |it| *it = Machine { is_done: true, ..Machine::default() });
                node
            }
        }
    }

    fn next_to_drain(&self, strategy: Strategy) -> Vec<usize> {
        if strategy != Strategy::Window {
            let due = self.machines.iter().positions(|it| !it.is_done);
            return due.take(if self.held.is_empty() { BUDGET.of(NODES) } else { 0 }).collect();
        }
        let nodes = self.machines.iter().map(|it| {
            let standing = match it {
                Machine { is_done: true, .. } => Standing::Proven,
                Machine { is_held: true, .. } => Standing::Held,
                _ => Standing::Due { empty_at: it.limits.iter().copied().max().unwrap_or(0) },
            };
            Node { partitions: &[], standing, is_staging: false }
        });
        choose(&nodes.collect_vec(), BUDGET)
    }

    fn update_the_empty(&mut self, strategy: Strategy) {
        if strategy == Strategy::Batches && self.idle_held < self.held.len() * GPUS {
            return;
        }
        for &node in &self.held {
            let machine = &mut self.machines[node];
            if machine.busy == 0 && !std::mem::replace(&mut machine.is_updating, true) {
                self.events.push(Reverse((self.now + UPDATE, Event::Updated { node })));
            }
        }
    }

    /// The hours that the rollout takes, and the GPU-hours that are idle on the nodes it holds.
    fn roll(mut self, strategy: Strategy) -> (i64, i64) {
        let started = self.now;
        loop {
            for node in self.next_to_drain(strategy) {
                self.change(node, |it| it.is_held = true);
            }
            let held = self.held.len();
            assert!(held <= BUDGET.of(NODES), "{strategy:?} holds {held} nodes");
            if held == 0 {
                assert!(self.machines.iter().all(|it| it.is_done));
                return ((self.now - started) / HOUR, self.idle_seconds / HOUR);
            }
            self.update_the_empty(strategy);
            while self.held.len() == held {
                let node = self.advance();
                if self.machines[node].is_held && self.machines[node].busy == 0 {
                    self.update_the_empty(strategy);
                }
            }
        }
    }
}

#[test]
#[expect(clippy::print_stdout, reason = "with --nocapture, it prints the figures for the docs")]
fn the_window_keeps_its_budget_and_costs_under_half_of_fixed_batches() {
    let [window, batches, loose] = [Strategy::Window, Strategy::Batches, Strategy::LooseBatches]
        .map(|strategy| {
            let (hours, idle) = Cluster::warm(1).roll(strategy);
            println!("{strategy:?}: {hours} hours, {idle} idle GPU-hours");
            (hours, idle)
        });
    assert!(window.0 * 2 < batches.0 && window.1 * 2 < batches.1, "{window:?} beside {batches:?}");
    assert!(window.0 * 2 < loose.0 && window.1 < loose.1, "{window:?} beside {loose:?}");
}
