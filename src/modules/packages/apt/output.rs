//! Reads what apt-get and dpkg say that they did, or would do.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

use crate::event::Verb;
use crate::modules::packages::transaction::Move;

/// Each package once, with the first thing that happened to it.
pub fn moves(output: &str) -> Vec<Move> {
    static LINES: LazyLock<[(Verb, Regex); 5]> = LazyLock::new(|| {
        [
            (Verb::Add, r"^Inst (?<name>\S+) (?:\[(?<from>\S+)\] )?\((?<to>\S+)"),
            (Verb::Add, r"^Unpacking (?<name>\S+) \((?<to>\S+)\)(?: over \((?<from>\S+)\))? \.\.\."),
            (Verb::Remove, r"^(?:Remv|Purg) (?<name>\S+)(?: \[(?<to>\S+)\])?"),
            (
                Verb::Remove,
                r"^(?:Removing|Purging configuration files for) (?<name>\S+) \((?<to>\S+)\)(?: \.\.\.|,)",
            ),
            (Verb::Modify, r"^(?:Conf|Setting up) (?<name>\S+) \((?<to>[^ )]+)"),
        ]
        .map(|(verb, pattern)| (verb, Regex::new(pattern).expect("a valid pattern")))
    });
    let mut moves = IndexMap::new();
    for line in output.lines() {
        let found = LINES.iter().find_map(|(verb, pattern)| Some((*verb, pattern.captures(line)?)));
        let Some((verb, found)) = found else { continue };
        let name = found["name"].split(':').next().unwrap_or_default();
        let from = found.name("from").map(|from| from.as_str().to_owned());
        let verb = if from.is_some() { Verb::Modify } else { verb };
        let version = found.name("to").map(|to| to.as_str());
        moves.entry(name.to_owned()).or_insert(Move { from, ..Move::new(verb, name, version) });
    }
    moves.into_values().collect()
}
