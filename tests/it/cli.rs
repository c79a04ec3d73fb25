//! The command line's frame, and the playbook commands on this machine's own shell.

use crate::support::Sandbox;

#[test]
fn a_usage_error_is_not_taken_for_a_failed_host() {
    let run = Sandbox::new().run(&["--no-such-flag"]).exits(1);
    assert!(run.stderr.contains("--no-such-flag"), "{run}");
}
