use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::event::Status;
use crate::host::Output;
use crate::modules::testing::{LocalHost, commands, decide, plan};

fn host() -> Observed {
    Observed::default().with_dir("/etc", 0o755).with_file("/etc/motd", 0o644, "hello\n")
}

#[test]
fn only_what_differs_is_changed() {
    for (arguments, expected) in [
        ("{path: /etc/, state: directory, owner: root, mode: 0755}", ""),
        (
            "{path: /etc/a/b, state: directory, mode: '750'}",
            "+ /etc/a/ (root:root 0750)\n+ /etc/a/b/ (root:root 0750)",
        ),
        ("{dest: /etc/motd, owner: 0, mode: 'u+r'}", ""),
        (
            "{path: /etc/motd, group: adm, mode: o-r}",
            "~ /etc/motd (group root -> adm, mode 0644 -> 0640)",
        ),
        ("{path: /etc/motd, state: absent}", "- /etc/motd"),
        ("{path: /etc/gone, state: absent}", ""),
        ("{path: /etc/new, state: touch}", "+ /etc/new (root:root 0644)"),
        ("{path: /etc/motd, state: touch, access_time: preserve, modification_time: preserve}", ""),
        ("{path: /etc/issue, src: motd, state: link}", "+ /etc/issue (link to motd)"),
    ] {
        assert_eq!(plan(&decide::<File>(arguments, host()).unwrap()), expected, "{arguments}");
    }
}

#[test]
fn what_would_lose_data_is_refused() {
    for (arguments, expected) in [
        ("{path: //, state: absent}", "refusing to remove `/`"),
        ("{path: /etc/motd, state: directory}", "/etc/motd already exists, and is not a folder"),
        ("{path: /etc/motd, src: /etc, state: link}", "/etc/motd already exists: use `force"),
        ("{path: /etc/a, src: gone, state: link}", "/etc/gone does not exist: use `force"),
        ("{path: /etc, stat: absent}", "`file` does not support the parameter `stat`"),
        ("{path: /etc/motd, owner: 'slurm:slurm'}", "`owner`: a name has no colon"),
    ] {
        let error = decide::<File>(arguments, host()).err().unwrap().to_string();
        assert!(error.starts_with(expected), "{arguments}: {error}");
    }
}

#[test]
fn recurse_labels_what_is_under_the_folder() {
    let said = |text: &str| Output::new(0, text).into();
    for (inner, expected) in [("etc_t", ""), ("tmp_t", "chcon -hR -t etc_t -- /etc")] {
        let seen = host()
            .with(tree::summary("/etc"), said(""))
            .with(Attributes::contexts("/etc", false), said("u:r:etc_t:s0\n\0"))
            .with(
                Attributes::contexts("/etc", true),
                said(&format!("u:r:etc_t:s0\nu:r:{inner}:s0\n\0")),
            );
        let decision = decide::<File>("{path: /etc, recurse: yes, setype: etc_t}", seen);
        assert_eq!(commands(&decision.unwrap()), expected);
    }
}

#[tokio::test]
async fn a_second_run_changes_nothing() {
    let host = LocalHost::new(Mode::Apply).await;
    for arguments in [
        "{path: DIR/a/b, state: directory, mode: '2750'}",
        "{path: DIR/a/b, mode: '0750'}",
        "{path: DIR/a/it's, state: touch, modification_time: '202001021530.45', access_time: preserve}",
        "{path: DIR/link, src: a, state: link}",
        "{path: DIR/link, src: a/b, state: link}",
        "{path: DIR/hard, src: DIR/a/it's, state: hard}",
        "{path: DIR/a/b, src: DIR/hard, state: hard}",
        "{path: DIR/a, recurse: yes, mode: 'u=rwX,go='}",
        "{path: DIR/link/, state: absent}",
    ] {
        for expected in [Status::Changed, Status::Ok] {
            let outcome = host.run("file", arguments).await;
            assert_eq!(outcome.status, expected, "{arguments}: {:?}", outcome.error);
        }
    }
    let mode = |name| fs::metadata(host.path(name)).unwrap().permissions().mode() & 0o7777;
    assert_eq!((mode("a/b"), mode("hard")), (0o700, 0o600));
}
