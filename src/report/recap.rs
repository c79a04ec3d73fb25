//! The counts that end a run, in the format that Ansible's users already search for.

use console::Style as Ink;
use indexmap::IndexMap;

use super::hosts::{self, Hosts};
use super::{View, text};
use crate::event::{Recap, Tally};

/// One long hostlist does not push every other line's counts away.
const WIDEST_COLUMN: usize = 40;

pub fn render(recap: &Recap, view: &View) -> String {
    let rows: Vec<(String, &Tally)> = if view.folded {
        folded(recap, view)
    } else {
        recap.hosts.iter().map(|(host, tally)| (text::one_line(host), tally)).collect()
    };
    let widths = rows.iter().map(|(hosts, _)| hosts.chars().count());
    let width = widths.filter(|&width| width <= WIDEST_COLUMN).max().unwrap_or(0);
    let mut shown = String::new();
    for (hosts, tally) in rows {
        let hosts = view.paint(&format!("{hosts:width$}"), ink(tally));
        shown += &format!("{hosts} : {}\n", counts(tally));
    }
    if !recap.unrun_handlers.is_empty() {
        let title = view.paint("Handlers that were notified and did not run:", Ink::new().red());
        shown += &format!("\n{title}\n");
        for (handler, on) in &recap.unrun_handlers {
            shown += &format!("  {} on {}\n", text::one_line(handler), hosts::fold(on));
        }
    }
    shown
}

/// Hosts that failed come last, where the eye is.
fn folded<'a>(recap: &'a Recap, view: &View) -> Vec<(String, &'a Tally)> {
    let mut groups: IndexMap<String, (Hosts, &Tally)> = IndexMap::new();
    for (host, tally) in &recap.hosts {
        groups.entry(counts(tally)).or_insert((Hosts::new(), tally)).0.insert(host.clone());
    }
    groups.sort_by_key(|_, (_, tally)| has_failed(tally));
    let name = |on, tally| if has_failed(tally) { hosts::fold(on) } else { hosts::brief(on, view) };
    groups.values().map(|(on, tally)| (name(on, *tally), *tally)).collect()
}

fn counts(tally: &Tally) -> String {
    let Tally { ok, changed, unreachable, failed, skipped, rescued, ignored, may_change } = tally;
    let doubt = if *may_change > 0 { format!(" may_change={may_change}") } else { String::new() };
    format!(
        "ok={ok} changed={changed} unreachable={unreachable} failed={failed} skipped={skipped} \
         rescued={rescued} ignored={ignored}{doubt}"
    )
}

fn has_failed(tally: &Tally) -> bool {
    tally.failed + tally.unreachable > 0
}

fn ink(tally: &Tally) -> Ink {
    match tally {
        _ if has_failed(tally) => Ink::new().red(),
        _ if tally.changed + tally.may_change > 0 => Ink::new().yellow(),
        _ => Ink::new().green(),
    }
}
