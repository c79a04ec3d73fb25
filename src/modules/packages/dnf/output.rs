//! Reads the table that dnf prints before a transaction.

use crate::event::Verb;
use crate::host::Output;
use crate::modules::packages::rpm::Rpm;
use crate::modules::packages::transaction::Move;

pub struct Row {
    pub step: Move,
    pub arch: String,
    pub is_downgrade: bool,
}

impl Row {
    /// The package that it installs or removes.
    pub fn rpm(&self) -> Rpm {
        let evr = self.step.version.as_deref().unwrap_or_default();
        let (epoch, rest) = evr.split_once(':').unwrap_or(("0", evr));
        let (version, release) = rest.rsplit_once('-').unwrap_or((rest, ""));
        let [name, epoch, version, release, arch] =
            [&*self.step.name, epoch, version, release, &self.arch].map(String::from);
        Rpm { name, epoch, version, release, arch }
    }

    /// As in Ansible's `results`.
    pub fn result(&self) -> String {
        let Move { verb, name, version, .. } = &self.step;
        let word = if *verb == Verb::Remove { "Removed" } else { "Installed" };
        match version {
            Some(version) => format!("{word}: {name}-{version}.{}", self.arch),
            None => format!("{word}: {name}"),
        }
    }
}

pub fn rows(output: &str) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut heading = "";
    let table = output.lines().take_while(|line| !line.starts_with("Transaction Summary"));
    let mut lines = table.peekable();
    while let Some(line) = lines.next() {
        let Some(cells) = line.strip_prefix(' ') else {
            heading = line;
            continue;
        };
        let verb = match heading.split([' ', ':']).next() {
            _ if cells.starts_with(' ') || !heading.ends_with(':') => continue,
            Some("Installing" | "Enabling") => Verb::Add,
            Some("Upgrading" | "Updating" | "Downgrading" | "Reinstalling") => Verb::Modify,
            Some("Removing") => Verb::Remove,
            _ => continue,
        };
        let lowered = heading.to_lowercase();
        if ["groups:", "streams:", "profiles:"].iter().any(|kind| lowered.ends_with(kind)) {
            // dnf lists an installed group again whenever it is asked for.
            continue;
        }
        let mut cells: Vec<_> = cells.split_whitespace().collect();
        // A long cell pushes the rest of its row onto the next line.
        while let Some(more) = lines.next_if(|next| cells.len() < 3 && next.starts_with("  ")) {
            cells.extend(more.split_whitespace());
        }
        if let [name, arch, version, ..] = cells[..] {
            let step = Move::new(verb, name, Some(version.trim_start_matches("0:")));
            rows.push(Row { step, arch: arch.into(), is_downgrade: heading.starts_with("Down") });
        }
    }
    rows
}

/// The versions that upgrades and downgrades took away, as in Ansible's `results`.
pub fn replaced(output: &str) -> Vec<String> {
    let removal = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["Cleanup", ":", package, ..] => Some(format!("Removed: {package}")),
        _ => None,
    };
    output.lines().filter_map(removal).collect()
}

/// Why dnf failed, without its dump of a repository's settings, which has the passwords.
pub fn complaint(output: &Output) -> String {
    let errors = output.error_text();
    let stderr = match errors.split_once("Problem repository:") {
        Some((before, dump)) => {
            format!("{before}Problem repository:{}", dump.lines().next().unwrap_or_default())
        }
        None => errors.into_owned(),
    };
    let text = output.text();
    let unmatched = text.lines().filter(|line| line.starts_with("No match for argument"));
    let stderr = unmatched.fold(stderr, |all, line| format!("{}\n{line}", all.trim_end()));
    Output { stderr: stderr.into(), ..output.clone() }.complaint()
}
