//! Whether the nodes of slurm.conf have what a job asks for.

use std::collections::HashMap;

use itertools::Itertools;

use crate::slurm::output::Request;
use crate::slurm::{Conf, Gres, values};

/// What one node can give to a job.
struct Offer<'a> {
    cpus: u64,
    memory_mb: u64,
    features: Vec<&'a str>,
    gres: Vec<Gres>,
}

pub(super) struct Fleet<'a>(HashMap<&'a str, Offer<'a>>);

impl<'a> Fleet<'a> {
    pub fn of(conf: &'a Conf) -> Self {
        let offers = conf.nodes().iter().map(|(name, node)| {
            let number = |key| node.get(key).and_then(values::number);
            let features = node.get("Features").or(node.get("Feature")).unwrap_or_default();
            let offer = Offer {
                cpus: node.hardware().cpus,
                memory_mb: number("RealMemory")
                    .unwrap_or(1)
                    .saturating_sub(number("MemSpecLimit").unwrap_or(0)),
                features: features.split(',').collect(),
                gres: node.gres(),
            };
            (&**name, offer)
        });
        Self(offers.collect())
    }

    /// What these nodes have too little of.
    pub fn shortage(&self, members: &[String], request: &Request) -> Option<String> {
        let usable = members.iter().filter(|name| !request.excluded.contains(name));
        let mut nodes = usable.filter_map(|name| Some((name, self.0.get(&**name)?))).collect_vec();
        let mut keep = |fits: &dyn Fn(&Offer) -> bool| {
            nodes.retain(|(_, offer)| fits(offer));
            let named = nodes.iter().filter(|(name, _)| request.named.contains(name)).count();
            nodes.len() as u64 >= request.nodes.max(1) && named as u64 >= request.needed_of_named
        };
        if !keep(&|_| true) {
            return Some("nodes".into());
        }
        let (constraint, counted) = (&request.constraint, counted(&request.constraint));
        if counted.is_empty() && !keep(&|offer| offer.meets(constraint)) {
            return Some(format!("nodes with `{}`", constraint.escape_debug()));
        }
        if let Some(gres) =
            request.per_node.iter().find(|it| !keep(&|offer| offer.count(it) >= it.count))
        {
            return Some(format!("nodes with {gres}"));
        }
        if !keep(&|offer| offer.cpus >= request.cpus_per_node) {
            return Some(format!("nodes with {} CPUs", request.cpus_per_node));
        }
        if !keep(&|offer| offer.memory_mb >= request.memory_mb_per_node) {
            return Some(format!("nodes with {} MiB", request.memory_mb_per_node));
        }
        let total = |of: &dyn Fn(&Offer) -> u64| {
            nodes.iter().map(|(_, it)| of(it)).fold(0, u64::saturating_add)
        };
        if let Some((term, _)) =
            counted.iter().find(|(term, count)| total(&|it| it.meets(term).into()) < *count)
        {
            return Some(format!("nodes with `{}`", term.escape_debug()));
        }
        let gres = request.per_job.iter().find(|gres| total(&|it| it.count(gres)) < gres.count);
        (gres.map(Gres::to_string))
            .or_else(|| (total(&|it| it.cpus) < request.cpus).then(|| "CPUs".into()))
    }
}

/// The terms of a constraint such as `[rack1*2&rack2*4]`, each with its number of nodes.
fn counted(constraint: &str) -> Vec<(&str, u64)> {
    let terms = constraint.split_inclusive('*').tuple_windows().filter_map(|(term, after)| {
        let term = term.trim_end_matches('*');
        let start = if term.ends_with(')') {
            term.rfind('(')
        } else {
            term.rfind(['&', '[', ',']).map(|at| at + 1)
        };
        let digits = after.split(|c: char| !c.is_ascii_digit()).next()?;
        Some((&term[start.unwrap_or(0)..], digits.parse().ok()?))
    });
    terms.collect()
}

impl Offer<'_> {
    fn count(&self, wanted: &Gres) -> u64 {
        let is_wanted = |it: &&Gres| {
            it.name == wanted.name && (wanted.kind.is_none() || it.kind == wanted.kind)
        };
        self.gres.iter().filter(is_wanted).map(|it| it.count).fold(0, u64::saturating_add)
    }

    /// Slurm reads `&` and `|` from left to right, and neither binds more tightly.
    fn meets(&self, constraint: &str) -> bool {
        // The value so far and the operator after it, for each open bracket.
        let mut open = Vec::new();
        let (mut value, mut is_or) = (true, false);
        for part in constraint.split_inclusive(['&', ',', '|', '(', ')', '[', ']']) {
            let name = part.trim_end_matches(['&', ',', '|', '(', ')', '[', ']']);
            let join = |before: bool, is_or, next: bool| {
                if is_or { before || next } else { before && next }
            };
            if !name.is_empty() {
                value = join(value, is_or, self.features.contains(&name));
            }
            match &part[name.len()..] {
                "(" | "[" => {
                    open.push((std::mem::replace(&mut value, true), std::mem::take(&mut is_or)))
                }
                ")" | "]" => {
                    value = open.pop().map_or(value, |(before, is_or)| join(before, is_or, value))
                }
                operator => is_or = operator == "|",
            }
        }
        value
    }
}
