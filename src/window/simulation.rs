//! The real window and the real waves against a seeded model of a busy cluster, beside fixed batches.
//!
//! `docs/upgrade.md` describes the model, and gives what this prints.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Budget, Node, Standing, choose, time_to_fill, waves};

const NODES: usize = 1000;
const GPUS: usize = 8;
const BUSY_GPUS: usize = NODES * GPUS * 9 / 10;
const BUDGET: Budget = Budget::Percent(10);

const HOUR: i64 = 3600;
const WEEK: i64 = 168 * HOUR;
const SHORTEST_JOB: i64 = 300;
const UPDATE: i64 = HOUR / 3;

/// From the first check to the first node, with a large database to convert, and then for each wave.
const BEFORE_WAVES: i64 = HOUR / 3;
const WAVE: i64 = 60;
/// For so long no step starts on a node that is being switched.
const GAP: i64 = 5;

/// Nodes, and GPUs on each. A job is one of these at random.
const SHAPES: [(usize, usize); 10] =
    [(1, 1), (1, 1), (1, 1), (1, 1), (1, 2), (1, 2), (1, 4), (1, 8), (1, 8), (4, 8)];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Strategy {
    Window,
    /// As that, with every node drained at once.
    WindowWithoutFilling,
    /// As Ansible's `serial`: a batch is updated once all of it is empty.
    Batches,
    /// The next batch waits for the last, but each node is updated as soon as it is empty.
    LooseBatches,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    JobEnds { node: usize, gpus: usize, limit: i64, job: usize },
    Updated { node: usize },
}

#[derive(Clone, Default)]
struct Machine {
    busy: usize,
    /// When each job's time limit ends. The window never learns when one will really end.
    limits: Vec<i64>,
    jobs: Vec<usize>,
    is_held: bool,
    /// While it is held, it takes the jobs whose limit ends by then.
    fills_until: Option<i64>,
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
    /// That job's length and limit, once they are drawn.
    next_times: Option<(i64, i64)>,
    /// How many have started.
    jobs: usize,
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
            next_times: None,
            jobs: 0,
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

    /// The fullest first.
    fn fitting(&self, gpus: usize, limit: i64) -> impl Iterator<Item = usize> {
        let free = |node: &usize| GPUS - self.machines[*node].busy;
        let admits = |node: &usize| self.machines[*node].fills_until >= Some(limit);
        let filling = self.held.iter().copied().filter(|it| admits(it) && free(it) >= gpus);
        let open = self.open[gpus..].iter().flatten().copied();
        open.merge_by(filling.sorted_by_key(free), move |a, b| (free(a), a) <= (free(b), b))
    }

    /// Starts jobs in order, each on the fullest nodes that fit, up to the load.
    fn schedule(&mut self) {
        while self.busy < BUSY_GPUS {
            let (count, gpus) = self.next_shape;
            let (length, limit) = *self.next_times.get_or_insert_with(|| {
                let stretch = ((WEEK / SHORTEST_JOB) as f64).powf(self.random.random());
                let length = SHORTEST_JOB as f64 * stretch;
                (length as i64, WEEK.min((length * self.random.random_range(1.0..3.0)) as i64))
            });
            let (end, limit, job) = (self.now + length, self.now + limit, self.jobs);
            let nodes = self.fitting(gpus, limit).take(count).collect_vec();
            if nodes.len() < count {
                return;
            }
            (self.jobs, self.next_times) = (job + 1, None);
            for node in nodes {
                self.change(node, |it| {
                    it.busy += gpus;
                    it.limits.push(limit);
                    it.jobs.push(job);
                });
                self.events.push(Reverse((end, Event::JobEnds { node, gpus, limit, job })));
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
            Event::JobEnds { node, gpus, limit, job } => {
                self.change(node, |it| {
                    it.busy -= gpus;
                    it.limits.remove(it.limits.iter().position(|&it| it == limit).unwrap());
                    it.jobs.retain(|&it| it != job);
                    it.fills_until.take_if(|until| it.limits.iter().all(|limit| limit <= until));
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
        if matches!(strategy, Strategy::Batches | Strategy::LooseBatches) {
            let due = self.machines.iter().positions(|it| !it.is_done);
            return due.take(if self.held.is_empty() { BUDGET.of(NODES) } else { 0 }).collect();
        }
        let nodes = self.machines.iter().map(|it| {
            let standing = match it {
                Machine { is_done: true, .. } => Standing::Proven,
                Machine { is_held: true, .. } => Standing::Held,
                _ => Standing::Due { empty_at: it.limits.iter().copied().max().unwrap_or(0) },
            };
            Node { partitions: &[], standing, kind: 0, is_staging: false }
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
                let (now, last) = (self.now, self.machines[node].limits.iter().copied().max());
                let time = last.and_then(|last| time_to_fill(now, last));
                let until = time.filter(|_| strategy == Strategy::Window).map(|it| now + it);
                self.change(node, |it| (it.is_held, it.fills_until) = (true, until));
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

    /// The minutes that a switch under the jobs takes, and the GPU-hours that it may leave idle.
    fn switch(mut self) -> (i64, i64) {
        let (started, mut lost_seconds) = (self.now, 0);
        self.pass(BEFORE_WAVES);
        loop {
            let nodes = self.machines.iter().map(|it| {
                let due = waves::Standing::Due { is_in_service: true };
                let standing =
                    if it.is_done { waves::Standing::Proven { is_in_service: true } } else { due };
                waves::Node { standing, kind: 0, is_staging: false }
            });
            let wave = waves::next(&nodes.collect_vec(), &self.nodes_of_jobs(), BUDGET).nodes;
            if wave.is_empty() {
                return ((self.now - started) / 60, lost_seconds / HOUR);
            }
            lost_seconds += (wave.len() * GPUS) as i64 * GAP;
            wave.iter().for_each(|&node| self.machines[node].is_done = true);
            self.pass(WAVE);
            // A job that has started on both old and new nodes waits for the next wave.
            let is_split =
                |job: &&Vec<usize>| !job.iter().map(|&it| self.machines[it].is_done).all_equal();
            let waiting: usize = self.nodes_of_jobs().iter().filter(is_split).map(Vec::len).sum();
            lost_seconds += (waiting * GPUS) as i64 * 2 * WAVE;
        }
    }

    fn nodes_of_jobs(&self) -> Vec<Vec<usize>> {
        let machines = self.machines.iter().enumerate();
        let pairs = machines.flat_map(|(node, it)| it.jobs.iter().map(move |&job| (job, node)));
        pairs.into_group_map().into_values().sorted().collect()
    }

    fn pass(&mut self, seconds: i64) {
        let until = self.now + seconds;
        while self.events.peek().is_some_and(|Reverse((at, _))| *at <= until) {
            self.advance();
        }
        self.now = until;
    }
}

const SEEDS: [u64; 3] = [1, 2, 3];

/// Over the seeds.
fn mean(figures: impl Fn(Cluster) -> (i64, i64)) -> (i64, i64) {
    let all = SEEDS.map(|seed| figures(Cluster::warm(seed)));
    let mean = |of: fn(&(i64, i64)) -> i64| all.iter().map(of).sum::<i64>() / SEEDS.len() as i64;
    (mean(|it| it.0), mean(|it| it.1))
}

#[test]
#[expect(clippy::print_stdout, reason = "with --nocapture, it prints the figures for the docs")]
fn the_window_keeps_its_budget_and_costs_under_half_of_fixed_batches() {
    use Strategy::{Batches, LooseBatches, Window, WindowWithoutFilling};
    let [window, unfilled, batches, loose] = [Window, WindowWithoutFilling, Batches, LooseBatches]
        .map(|strategy| {
            let (hours, idle) = mean(|cluster| cluster.roll(strategy));
            println!("{strategy:?}: {hours} hours, {idle} idle GPU-hours");
            (hours, idle)
        });
    assert!(window.0 * 2 < batches.0 && window.1 * 2 < batches.1, "{window:?} beside {batches:?}");
    assert!(window.0 * 2 < loose.0 && window.1 < loose.1, "{window:?} beside {loose:?}");
    assert!(window.0 <= unfilled.0 && window.1 * 2 < unfilled.1, "{window:?} beside {unfilled:?}");
}

#[test]
#[expect(clippy::print_stdout, reason = "with --nocapture, it prints the figures for the docs")]
fn a_switch_under_the_jobs_takes_under_an_hour_and_leaves_under_500_gpu_hours_idle() {
    let (minutes, idle) = mean(Cluster::switch);
    println!("Switch: {minutes} minutes, {idle} idle GPU-hours");
    assert!(minutes < 60 && idle < 500, "{minutes} minutes, {idle} GPU-hours");
}
