//! Sorts differences into those that are made now, those that wait, and those that are refused.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;

use super::layout::Kept;
use super::{Request, lint};
use crate::cluster::basics::overlay::Setting;
use crate::cluster::basics::{Daemon, NodeName};
use crate::cluster::state::Observation;
use crate::diagnostic::Diagnostic;
use crate::slurm::{ConfSet, Daemons, Difference, Effect, File, Release, What, hostlist};

/// The keys whose defaults follow from the nodes, and so change when one joins.
const FOLLOW_MEMBERS: [&str; 2] = ["AccountingStorageTRES", "DefMemPerCPU"];

/// Nodes and partitions that Slurm has and the inventory lacks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Departed {
    pub nodes: BTreeSet<NodeName>,
    pub partitions: BTreeSet<String>,
}

impl Departed {
    /// What these differences remove.
    pub fn by(differences: &[Difference]) -> Self {
        let mut all = Self::default();
        for difference in differences {
            match &difference.what {
                What::NodesRemoved(names) => {
                    all.nodes.extend(names.iter().map(|it| (&**it).into()))
                }
                What::PartitionRemoved(name) => drop(all.partitions.insert(name.clone())),
                _ => {}
            }
        }
        all
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.partitions.is_empty()
    }
}

impl std::fmt::Display for Departed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let nodes = (!self.nodes.is_empty()).then(|| hostlist::fold(&self.nodes));
        let partitions = self.partitions.iter().map(|name| format!("partition {name}"));
        f.write_str(&nodes.into_iter().chain(partitions).join(" and "))
    }
}

#[derive(Default)]
pub struct Sorted {
    pub now: Vec<Difference>,
    /// All that is not made now and not refused.
    pub withheld: Vec<Difference>,
    pub deferred: Vec<Difference>,
    pub awaits_queue: bool,
    pub departed: Departed,
    pub kept: Kept,
    pub refusals: Vec<Diagnostic>,
}

pub struct Sorter<'a> {
    request: &'a Request<'a>,
    seen: &'a Observation,
    running: &'a ConfSet,
    release: Release,
    /// The inventory's nodes.
    listed: HashSet<&'a str>,
    /// Those that can hold no job, because no apply has completed them or a rollout has emptied them.
    blank: HashSet<&'a str>,
}

impl<'a> Sorter<'a> {
    pub fn new(
        request: &'a Request,
        seen: &'a Observation,
        running: &'a ConfSet,
        release: Release,
    ) -> Self {
        let nodes = request.cluster.nodes();
        let jobs = seen.queue.iter().flat_map(|queue| &queue.jobs);
        let busy: HashSet<_> = jobs.flat_map(|job| &job.nodes).map(|it| &**it).collect();
        let blank = nodes.clone().filter(|node| {
            let is_unknown =
                seen.record.as_ref().is_some_and(|it| !it.hardware.contains_key(&node.name));
            // The record may be old or new itself, so the node must also be seen not to work.
            let is_idle = match seen.hosts.get(&node.host) {
                Some(host) if !host.is_set_up() => return true,
                Some(host) => !host.runs(Daemon::Slurmd),
                None => seen.queue.as_ref().is_some_and(|queue| {
                    queue.nodes.get(&node.name).is_none_or(|row| !row.state.is_responding())
                }),
            };
            is_unknown && is_idle && !busy.contains(&*node.name)
        });
        let blank =
            blank.map(|node| &*node.name).chain(seen.emptied_nodes().map(|it| &**it)).collect();
        Self { request, seen, running, release, listed: nodes.map(|it| &*it.name).collect(), blank }
    }

    pub fn sort(&self, differences: Vec<Difference>) -> Sorted {
        let mut sorted = Sorted { kept: Kept::of(self.running), ..Sorted::default() };
        for difference in differences {
            match (&difference.what, difference.effect) {
                (What::NodesRemoved(names), _) => {
                    self.removed_nodes(&difference, names, &mut sorted)
                }
                (What::PartitionRemoved(name), _)
                    if !self.request.removable.partitions.contains(name) =>
                {
                    sorted.kept.keep_partition(self.running, name);
                    sorted.departed.partitions.insert(name.clone());
                    sorted.withheld.push(difference);
                }
                (What::NodesChanged { names, file, key }, _) => {
                    let (blank, in_use) =
                        names.iter().cloned().partition(|it| self.blank.contains(&**it));
                    let on = |names: Vec<String>| {
                        let what = What::NodesChanged {
                            names: names.clone(),
                            file: *file,
                            key: key.clone(),
                        };
                        (!names.is_empty())
                            .then(|| (names, Difference { what, ..difference.clone() }))
                    };
                    sorted.now.extend(on(blank).map(|(_, it)| self.on_blank_nodes(it)));
                    match on(in_use) {
                        Some((names, it)) if it.effect == Effect::EmptyNodes => {
                            sorted.kept.keep_hardware(self.running, &names);
                            sorted.deferred.push(it.clone());
                            sorted.withheld.push(it);
                        }
                        other => sorted.now.extend(other.map(|(_, it)| it)),
                    }
                }
                (What::Setting { .. }, Effect::EmptyNodes) if self.has_rolled(&difference) => {
                    let (reason, membership) = ("every node has it already", false);
                    sorted.now.push(Difference {
                        reason,
                        membership,
                        ..self.on_blank_nodes(difference)
                    });
                }
                (What::Setting { file, key, old, .. }, Effect::EmptyNodes) => {
                    sorted.kept.keep_setting(*file, key, old.as_deref());
                    sorted.deferred.push(difference.clone());
                    sorted.withheld.push(difference);
                }
                (What::Setting { file, key, old, .. }, Effect::EmptyCluster)
                    if self.seen.queue.is_none() =>
                {
                    sorted.kept.keep_setting(*file, key, old.as_deref());
                    sorted.awaits_queue = true;
                    sorted.withheld.push(difference);
                }
                _ => match lint::refusal(self.request.cluster, &difference, self.seen) {
                    Some(refusal) => sorted.refusals.push(refusal),
                    None => sorted.now.push(difference),
                },
            }
        }
        sorted
    }

    fn removed_nodes(&self, difference: &Difference, names: &[String], sorted: &mut Sorted) {
        let may_go = |name: &String| self.request.removable.nodes.contains(&**name);
        let (going, staying): (Vec<_>, Vec<_>) = names.iter().cloned().partition(may_go);
        let of = |names: Vec<String>| {
            (!names.is_empty())
                .then(|| Difference { what: What::NodesRemoved(names), ..difference.clone() })
        };
        sorted.kept.keep_nodes(self.running, &staying);
        // A node that the inventory lists is missing only because its hardware is not known.
        sorted.departed.nodes.extend(
            staying.iter().filter(|it| !self.listed.contains(&***it)).map(|it| (&**it).into()),
        );
        sorted.withheld.extend(of(staying));
        sorted.now.extend(of(going));
    }

    /// Whether a rollout has given the setting to every node.
    fn has_rolled(&self, difference: &Difference) -> bool {
        let (setting, ahead) = (Setting::of(difference), &self.seen.journal.ahead);
        let has_it = |name: &String| {
            ahead.get(&**name).is_some_and(|own| own.iter().any(|it| Some(it) == setting.as_ref()))
        };
        !ahead.is_empty() && self.running.slurm.nodes().keys().all(has_it)
    }

    /// Describing a node that is being set up is a part of its joining.
    fn on_blank_nodes(&self, difference: Difference) -> Difference {
        let effect = match difference.effect {
            Effect::EmptyNodes if self.release >= Release::V23_11 => Effect::Reconfigure,
            Effect::EmptyNodes => Effect::Restart(Daemons::CLUSTER),
            other => other,
        };
        Difference {
            effect,
            reason: "these nodes have no jobs yet",
            membership: true,
            ..difference
        }
    }
}

pub fn file_of(difference: &Difference) -> File {
    match difference.what {
        What::Setting { file, .. }
        | What::FileAdded(file)
        | What::FileRemoved(file)
        | What::NodesChanged { file, .. }
        | What::LinesChanged { file, .. } => file,
        _ => File::Slurm,
    }
}

/// Whether a run with `--limit` may give it to some hosts only.
pub fn may_differ_by_host(difference: &Difference) -> bool {
    file_of(difference) == File::Cgroup || matches!(difference.what, What::SiteFile { .. })
}

pub fn written_in_template(difference: &Difference) -> Diagnostic {
    let Difference { what, reason, .. } = difference;
    Diagnostic::error(format!("the site's template makes a change that has to wait: {what}"))
        .with_hint(format!(
            "{reason}. Take this part from the `slurm` variable, so that it can keep its running value."
        ))
}

/// The refusal of a `--limit` run that would change the cluster's shared files for another reason.
pub fn beyond_membership(differences: &[Difference]) -> Option<Diagnostic> {
    let joins = differences.iter().any(|it| it.membership);
    let follows = |it: &Difference| {
        joins && matches!(&it.what, What::Setting { key, .. } if FOLLOW_MEMBERS.contains(&&**key))
    };
    let is_shared = |it: &Difference| !may_differ_by_host(it) && file_of(it) != File::Slurmdbd;
    let others = differences.iter().filter(|it| is_shared(it) && !it.membership && !follows(it));
    let others = others.map(|it| format!("\n  {}", it.what)).join("");
    (!others.is_empty()).then(|| {
        let message = format!("with --limit, this would change hosts outside it:{others}");
        Diagnostic::error(message).with_hint(
            "every host needs the same slurm.conf. Apply without --limit, or undo that change.",
        )
    })
}
