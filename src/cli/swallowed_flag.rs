//! Refuses a command line whose `--testbed` was not read as that flag: it would reach real hosts.

use std::ffi::OsString;
use std::sync::LazyLock;

use clap::ArgMatches;
use clap::error::ErrorKind;
use regex::Regex;

/// Also with one dash, which reads as `-t estbed`, and with the long dash of a word processor.
static TYPED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|[\s=,;]|^-[a-zA-Z])(?:--?|[–—]-?)testbed(?:$|[\s=,;])")
        .expect("a valid pattern")
});

pub fn check(
    matches: &ArgMatches,
    words: impl Iterator<Item = OsString>,
) -> Result<(), clap::Error> {
    let is_unset = |flags: &ArgMatches| matches!(flags.try_get_one("testbed"), Ok(Some(false)));
    let Some((command, _)) = matches.subcommand().filter(|(_, flags)| is_unset(flags)) else {
        return Ok(());
    };
    let mut words = words.map(|word| word.to_string_lossy().into_owned());
    let Some(word) = words.find(|word| word.contains("testbed") && TYPED.is_match(word)) else {
        return Ok(());
    };
    // The rest of the word may be a secret.
    let typed = TYPED.find(&word).map_or("", |found| found.as_str().trim());
    let message = format!(
        "`{typed}` is not read as a flag where it stands, so this would reach the real hosts\n\n  \
         tip: write `slurmforge {command} --testbed ...`, before any `--` and outside quotes\n  \
         tip: to pass the word on to the real hosts, quote it twice: \"COMMAND '--testbed'\"\n"
    );
    Err(clap::Error::raw(ErrorKind::InvalidValue, message))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn is_refused(line: &str) -> bool {
        let words = shlex::split(&format!("slurmforge {line}")).unwrap();
        let matches = crate::cli::Cli::command().try_get_matches_from(&words).unwrap();
        check(&matches, words.into_iter().map(Into::into)).is_err()
    }

    #[test]
    fn a_testbed_flag_that_is_read_as_something_else_is_refused() {
        for line in [
            "exec all -- reboot --testbed",
            "exec all -- --testbed reboot",
            "exec all -- 'reboot --testbed'",
            "exec all -- reboot --testbed=true",
            "exec all -- reboot —testbed",
            "apply -- site.yml --testbed",
            "apply -testbed",
            "apply -e 'a=1 --testbed'",
            "apply -e--testbed",
            "plan --limit=--testbed",
            "upgrade --limit 'gpu01 --testbed'",
        ] {
            assert!(is_refused(line), "{line}");
        }
    }

    #[test]
    fn other_uses_of_the_word_pass() {
        for line in [
            "exec all --testbed -- echo --testbed",
            r#"exec all -- "echo '--testbed'""#,
            "exec all -- ls /srv/my-testbed --testbed-dir",
            "apply -i lab-testbed --limit testbed",
            "testbed exec login01 -- echo --testbed",
        ] {
            assert!(!is_refused(line), "{line}");
        }
    }
}
