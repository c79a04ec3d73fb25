//! The command that starts a shell as the right user, and the talk with sudo.

use tokio::io::AsyncWrite;

use super::replies::Replies;
use super::shell::{PATIENCE, send};
use super::{Become, failed};
use crate::diagnostic::Diagnostic;
use crate::secret::Secret;

const PROMPT: &str = "slurmforge-password:";
const READY: &str = "slurmforge-ready";
/// Printed just before sudo starts, to tell its words from the login's.
const STARTING: &str = "slurmforge-sudo";

pub const WRONG_PASSWORD: &str = "sudo rejected the password";

/// The arguments of the process that turns into the shell. They hold no backslash, `!` or line
/// break, so that csh and fish read their quoted form as sh does.
pub fn launcher(r#become: Option<&Become>) -> Vec<String> {
    let Some(Become { user, password }) = r#become else { return vec!["/bin/sh".into()] };
    let (flags, shell) = match password {
        None => ("-n".into(), "/bin/sh".into()),
        Some(_) => {
            (format!("-S -p {PROMPT}"), format!(r#"/bin/sh -c "echo {READY} >&2; exec /bin/sh""#))
        }
    };
    // An ordinary login under another name needs no `id` to know that it is not that user.
    let is_user =
        r#"{ [ "${USER:-$0}" = "$0" ] || [ -O / ]; } && [ "$(id -un 2>/dev/null)" = "$0" ]"#;
    let code = format!(
        r#"{is_user} && exec {shell}; echo {STARTING} >&2; export LANGUAGE=en; exec sudo {flags} -H -u "$0" {shell}"#
    );
    vec!["/bin/sh".into(), "-c".into(), code, user.clone()]
}

/// Sends the password once, and only when sudo asks: a shell would take it for a command.
pub async fn answer(
    stdin: &mut Box<dyn AsyncWrite + Send + Unpin>,
    replies: &mut Replies,
    user: &str,
    password: &Secret,
) -> Result<(), Diagnostic> {
    if password.expose().contains(['\n', '\r']) {
        return Err(failed("the sudo password contains a line break"));
    }
    let mut answered = false;
    while !replies.unread_errors().contains(READY) {
        let prompts = replies.unread_errors().matches(PROMPT).count();
        if prompts > 1 {
            return Err(failed(WRONG_PASSWORD).with_hint("check `ansible_become_password`, or -K"));
        }
        if prompts == 1 && !answered {
            answered = true;
            send(stdin, format!("{}\n", password.expose()).as_bytes()).await.ok();
        }
        if let Err(cause) = replies.fill(Some(PATIENCE)).await {
            return Err(refusal(replies, user).unwrap_or(cause));
        }
    }
    Ok(())
}

/// Why sudo started no shell, if it said.
pub fn refusal(replies: &Replies, user: &str) -> Option<Diagnostic> {
    let errors = replies.unread_errors();
    let said = errors.split_once(STARTING)?.1.rsplit(PROMPT).next()?;
    let said = said.lines().map(str::trim).filter(|line| !line.contains("unable to resolve host"));
    let said = itertools::join(said.filter(|line| !line.is_empty()), " ");
    let has = |words: &[&str]| words.iter().any(|word| said.contains(word));
    Some(if said.is_empty() {
        return None;
    } else if has(&["password is required", "authentication is required"]) {
        failed(format!("sudo needs a password to become {user}"))
            .with_hint("pass -K, or set `ansible_become_password`")
    } else if has(&["incorrect password"]) {
        failed(WRONG_PASSWORD).with_hint("check `ansible_become_password`, or -K")
    } else if has(&["not in the sudoers", "not allowed to", "may not run sudo"]) {
        // sudo's own sentence names the host, which would keep hosts from folding.
        failed(format!("sudo does not allow this login to become {user}"))
            .with_hint(format!("sudoers must let it run /bin/sh as {user}"))
    } else if has(&["must have a tty"]) {
        failed("sudo demands a terminal").with_hint("turn `requiretty` off in sudoers")
    } else if has(&["sudo: not found"]) {
        failed(format!("cannot become {user}: sudo is not installed"))
            .with_hint(format!("install sudo, or log in as {user}"))
    } else {
        failed(format!("cannot become {user}: {said}"))
    })
}
