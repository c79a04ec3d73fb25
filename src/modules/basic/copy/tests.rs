use std::fs;
use std::os::unix::fs::symlink;

use super::*;
use crate::event::{Diff, Status};
use crate::host::{Mode, Task};
use crate::modules::testing::{LocalHost, decide, plan};

fn host() -> Observed {
    let mut host = Observed::default()
        .with_dir("/etc", 0o755)
        .with_file("/etc/motd", 0o644, "old")
        .with_file("/etc/key", 0o600, "old");
    host.task = Task { diff: true, ..Task::default() };
    host
}

#[test]
fn only_what_differs_is_changed() {
    for (arguments, expected) in [
        ("{dest: /etc/motd, content: old}", ""),
        ("{dest: /etc/motd, content: new, force: no, mode: '600'}", ""),
        ("{dest: /etc/motd, content: old, mode: '600'}", "~ /etc/motd (mode 0644 -> 0600)"),
        ("{dest: /etc/new, content: '', owner: slurm}", "+ /etc/new (slurm:root 0644)"),
        (
            "{dest: /etc/a/, src: /etc/key, remote_src: yes, mode: preserve}",
            "+ /etc/a/ (root:root 0755)\n+ /etc/a/key (root:root 0600)",
        ),
    ] {
        assert_eq!(plan(&decide::<Copy>(arguments, host()).unwrap()), expected, "{arguments}");
    }
}

#[test]
fn a_diff_shows_only_what_anyone_on_the_host_could_read() {
    secret::conceal("copy-test-password");
    let closed = Diff::Withheld("not readable by everyone");
    for (arguments, expected) in [
        (
            "{dest: /etc/motd, content: new}",
            Diff::Text { before: "old".into(), after: "new".into() },
        ),
        ("{dest: /etc/motd, content: new, mode: '640'}", closed.clone()),
        ("{dest: /etc/key, content: new, mode: '644'}", closed),
        ("{dest: /etc/motd, content: a copy-test-password}", Diff::Withheld("secret")),
        (r#"{dest: /etc/motd, content: "a\0"}"#, Diff::Withheld("binary")),
    ] {
        let decision = decide::<Copy>(arguments, host()).unwrap();
        assert_eq!(decision.changes().next().unwrap().diff, Some(expected), "{arguments}");
    }
}

#[tokio::test]
async fn folders_are_copied_with_or_without_their_name() {
    let host = LocalHost::new(Mode::Apply).await;
    fs::create_dir_all(host.path("tree/a/empty")).unwrap();
    let large = "x".repeat(600_000);
    fs::write(host.path("tree/a/large"), &large).unwrap();
    symlink("a/large", host.path("tree/link")).unwrap();
    symlink("..", host.path("tree/a/circle")).unwrap();
    for arguments in [
        "{src: tree, dest: DIR/named}",
        "{src: tree/, dest: DIR/bare, local_follow: no}",
        "{src: DIR/tree/, dest: DIR/remote, remote_src: yes}",
    ] {
        for expected in [Status::Changed, Status::Ok] {
            let outcome = host.run("copy", arguments).await;
            assert_eq!(outcome.status, expected, "{arguments}: {:?}", outcome.error);
        }
    }
    for (root, keeps_links) in [("named/tree", false), ("bare", true), ("remote", true)] {
        assert!(fs::read_to_string(host.path(root).join("link")).unwrap() == large);
        assert_eq!(host.path(root).join("link").is_symlink(), keeps_links);
        assert!(host.path(root).join("a/empty").is_dir());
    }
}

#[tokio::test]
async fn an_invalid_file_is_not_installed_and_a_valid_one_is_backed_up() {
    let host = LocalHost::new(Mode::Apply).await;
    fs::write(host.path("conf"), "old").unwrap();
    let arguments = "{dest: DIR/conf, content: TEXT, backup: yes, validate: 'grep -q good %s'}";
    let refused = host.run("copy", &arguments.replace("TEXT", "bad")).await;
    assert!(refused.error.unwrap().message.starts_with("failed to validate"));
    assert_eq!(fs::read_dir(host.folder.path()).unwrap().count(), 1);

    let outcome = host.run("copy", &arguments.replace("TEXT", "good")).await;
    assert_eq!(fs::read_to_string(outcome.data["backup_file"].to_string()).unwrap(), "old");
    assert_eq!(fs::read_to_string(host.path("conf")).unwrap(), "good");
}
