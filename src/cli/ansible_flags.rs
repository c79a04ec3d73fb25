//! Tells someone who types a flag of Ansible's that slurmforge lacks what to use in its place.

use clap::error::{ContextKind, ContextValue, ErrorKind};

/// The commands in which a flag is typed, its spellings, and what to do.
type Tip = (&'static [&'static str], &'static [&'static str], &'static str);

const ANY: &[&str] = &[];
const PLAYBOOK: &[&str] = &["apply", "plan", "validate"];

const TIPS: &[Tip] = &[
    (PLAYBOOK, &["--syntax-check"], "`slurmforge validate PLAYBOOK` checks it, with no connection"),
    (ANY, &["--list-hosts"], "`slurmforge inventory --list-hosts PATTERN` lists a pattern's hosts"),
    (
        PLAYBOOK,
        &["--list-tasks", "--list-tags"],
        "tasks and tags are not listed; `slurmforge plan` shows what they would change",
    ),
    (PLAYBOOK, &["--start-at-task", "--step"], "choose tasks with --tags and --skip-tags"),
    (PLAYBOOK, &["--flush-cache"], "leave it out: no facts are kept between runs"),
    (
        PLAYBOOK,
        &["-M", "--module-path"],
        "Python modules do not run; `slurmforge validate PLAYBOOK` lists the tasks that need one",
    ),
    (
        &["plan"],
        &["-C", "--check", "-D", "--diff"],
        "leave it out: a plan changes nothing, and always shows diffs",
    ),
    (
        &["exec"],
        &["-m", "--module-name", "-a", "--args"],
        "write the command after `--`; for a module, apply a playbook with that one task",
    ),
    (ANY, &["-T", "--timeout"], "use `-e ansible_timeout=SECONDS`"),
    (ANY, &["--ssh-common-args"], r#"use `-e "ansible_ssh_common_args='OPTIONS'"`"#),
    (ANY, &["--ssh-extra-args"], r#"use `-e "ansible_ssh_extra_args='OPTIONS'"`"#),
    (ANY, &["--scp-extra-args", "--sftp-extra-args"], "leave it out: neither program is used"),
    (ANY, &["--become-method"], "leave it out: sudo is the only method"),
    (
        ANY,
        &["--become-password-file", "--become-pass-file"],
        "use -K, or set `ansible_become_password` in a vault",
    ),
    (
        ANY,
        &["--connection-password-file", "--conn-pass-file"],
        "use -k, or set `ansible_password` in a vault",
    ),
];

/// Puts the tip in place of clap's own, which would offer a flag that only looks alike.
pub fn explain(mut error: clap::Error) -> clap::Error {
    // No flag before the command takes a value.
    let is_flag = |word: &std::ffi::OsString| word.as_encoded_bytes().starts_with(b"-");
    let command = std::env::args_os().skip(1).find(|word| !is_flag(word)).unwrap_or_default();
    if error.kind() == ErrorKind::UnknownArgument
        && let Some(ContextValue::String(flag)) = error.get(ContextKind::InvalidArg)
        && let Some(tip) = tip(&command.to_string_lossy(), flag)
    {
        error.remove(ContextKind::SuggestedArg);
        error.remove(ContextKind::Usage);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

fn tip(command: &str, flag: &str) -> Option<&'static str> {
    let fits = |(commands, flags, _): &&Tip| {
        (commands.is_empty() || commands.contains(&command)) && flags.contains(&flag)
    };
    TIPS.iter().find(fits).map(|(.., tip)| *tip)
}
