//! pam_slurm_adopt in sshd's PAM stack. No other service's stack is touched.

use std::collections::BTreeMap;

use super::MANAGED;
use super::files::{self, Files, Line};

const FOLDER: &str = "/etc/pam.d";
const SSHD: &str = "/etc/pam.d/sshd";

/// Starts the name of our copy of a shared stack.
const COPY: &str = "slurmforge-";

/// Takes the place of a rule for pam_systemd, which follows it as a comment. Jumps count rules.
const NO_RULE: &[u8] = b"session [default=ignore] pam_permit.so # slurmforge: ";

pub struct Admins<'a> {
    pub users: Vec<&'a str>,
    pub groups: &'a [String],
}

/// Whether the distribution's shared stack has sssd, and makes a home at the first login.
pub fn asks_sssd(files: &Files) -> bool {
    let stacks = ["common-session", "password-auth"].map(|name| files.get(&path(name)));
    let words: Vec<_> = stacks.into_iter().flatten().flat_map(|line| files::words(line)).collect();
    ["pam_sss.so", "mkhomedir.so"].iter().all(|module| words.iter().any(|it| it.ends_with(module)))
}

/// With `admins`, adoption is on. pam_systemd would then move the session out of its job, and so
/// show it every GPU. sshd gets copies of the shared stacks without it.
pub fn wanted(files: &Files, admins: Option<Admins>) -> Vec<(String, Option<Vec<Line>>)> {
    let (mut lines, _) = files::without_block(files.get(SSHD));
    lines.iter_mut().for_each(restore);
    let mut copies = BTreeMap::new();
    if let Some(admins) = admins {
        for line in &mut lines {
            let stack = included(line).map(|name| (files.get(&path(&name)), name));
            match stack.filter(|(stack, _)| stack.iter().any(is_systemd)) {
                Some((stack, name)) => {
                    let header = format!("{MANAGED} It is {name} without pam_systemd.");
                    let copy = [header.into_bytes()].into_iter().chain(stack.iter().map(disarmed));
                    copies.insert(path(&format!("{COPY}{name}")), Some(copy.collect()));
                    *line = replaced(line, &name, &format!("{COPY}{name}"));
                }
                None => *line = disarmed(line),
            }
        }
        // First, since a `sufficient` rule of the shared stack would skip what comes after it.
        let at = lines.iter().take_while(|line| line.starts_with(b"#%PAM")).count();
        files::insert_block(&mut lines, at, &block(&admins));
    }
    let stale = files.paths_in(FOLDER).filter(|it| it.starts_with(&path(COPY)));
    let stale: Vec<_> = stale.filter(|it| !copies.contains_key(*it)).collect();
    let stale = stale.into_iter().map(|path| (path.into(), None));
    copies.into_iter().chain([(SSHD.into(), Some(lines))]).chain(stale).collect()
}

/// Each admin's rule jumps over the rest.
fn block(Admins { users, groups }: &Admins) -> Vec<String> {
    let groups = groups.iter().map(|group| format!("ingroup {group}"));
    let tests: Vec<_> = [format!("in {}", users.join(":"))].into_iter().chain(groups).collect();
    let rules = tests.iter().zip((1..=tests.len()).rev()).map(|(test, jump)| {
        format!("account [success={jump} default=ignore] pam_succeed_if.so quiet user {test}")
    });
    let adopt =
        "account required pam_slurm_adopt.so action_adopt_failure=deny action_generic_failure=deny";
    rules.chain([adopt.into()]).collect()
}

fn path(name: &str) -> String {
    format!("{FOLDER}/{name}")
}

/// The stack from which the line takes rules for sessions.
fn included(line: &Line) -> Option<String> {
    let words = files::words(line);
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["@include", name] | ["session", "include" | "substack", name] => Some(name.into()),
        _ => None,
    }
}

fn is_systemd(line: &Line) -> bool {
    files::words(line).iter().any(|word| word.ends_with("pam_systemd.so"))
}

fn disarmed(line: &Line) -> Line {
    if is_systemd(line) { [NO_RULE, line].concat() } else { line.clone() }
}

/// Back to what the site wrote.
fn restore(line: &mut Line) {
    if let Some(rule) = line.strip_prefix(NO_RULE) {
        *line = rule.into();
    } else if included(line).is_some_and(|name| name.starts_with(COPY)) {
        *line = replaced(line, COPY, "");
    }
}

fn replaced(line: &Line, old: &str, new: &str) -> Line {
    match line.windows(old.len()).position(|part| part == old.as_bytes()) {
        Some(at) => [&line[..at], new.as_bytes(), &line[at + old.len()..]].concat(),
        None => line.clone(),
    }
}
