//! The modules together, on a real shell.

use std::fs;

use crate::event::Status;
use crate::host::Mode;
use crate::modules::Outcome;
use crate::modules::testing::LocalHost;
use crate::value::Value;

fn pick(outcome: &Outcome, paths: &str) -> String {
    let data = Value::from(outcome.data.clone());
    let value =
        |path: &str| path.split('.').try_fold(&data, Value::get).unwrap().repr().to_string();
    itertools::join(paths.split(' ').map(value), " ")
}

#[tokio::test]
async fn commands_report_as_in_ansible() {
    let mut host = LocalHost::new(Mode::Apply).await;
    host.context.environment = vec![("CLUSTER".into(), "lab".into())];
    crate::secret::conceal("shell-test-password");
    fs::create_dir(host.path("real")).unwrap();
    std::os::unix::fs::symlink("real", host.path("linked")).unwrap();
    fs::write(host.path("greet"), "#!/bin/sh\necho \"$# $1\"\n").unwrap();
    for (module, arguments, expected) in [
        ("shell", r#"cmd: printf ' a\n\nb \n\n'; exit 3"#, r"3 ' a\n\nb ' True True"),
        (
            "shell",
            "{cmd: 'ps -o args= -p $$ | grep -c shell-test-password; :'}",
            "0 '0' True False",
        ),
        ("command", "cmd: echo '$CLUSTER' $UNSET_NAME > *", "0 'lab $UNSET_NAME > *' True False"),
        ("command", "{argv: [wc, -c], stdin: ab}", "0 '3' True False"),
        ("command", "cmd: no-such-program", "2 '' False True"),
        ("command", "{cmd: ls, chdir: DIR/none}", "13 '' False True"),
        (
            "command",
            "{cmd: ls, chdir: DIR, creates: gr*}",
            "0 'skipped, since gr* exists' False False",
        ),
        ("shell", "{cmd: basename $PWD, chdir: DIR/linked}", "0 'real' True False"),
        ("raw", "cmd: echo a", r"0 'a\n' True False"),
        ("script", "cmd: greet 'a b' c", r"0 '2 a b\n' True False"),
    ] {
        let outcome = host.run(module, arguments).await;
        assert_eq!(pick(&outcome, "rc stdout changed failed"), expected, "{arguments}");
    }
}

#[tokio::test]
async fn files_are_described_and_read() {
    let host = LocalHost::new(Mode::Apply).await;
    host.run("copy", r#"{dest: DIR/key, content: "abc\n", mode: '600'}"#).await;
    host.run("file", "{path: DIR/link, src: key, state: link}").await;
    let key = host.run("stat", "{path: DIR/link, follow: yes}").await;
    let expected = "True '0600' 4 '03cfd743661f07975fa2f1220c5194cbaff48451'";
    assert_eq!(pick(&key, "stat.isreg stat.mode stat.size stat.checksum"), expected);
    let link = host.run("stat", "path: DIR/link").await;
    assert_eq!(pick(&link, "stat.islnk stat.lnk_target"), "True 'key'");
    assert_eq!(pick(&host.run("stat", "path: DIR/key/x").await, "stat"), "{'exists': False}");
    assert_eq!(pick(&host.run("slurp", "src: DIR/link").await, "content"), "'YWJjCg=='");
    assert_eq!(pick(&host.run("ping", "{}").await, "ping"), "'pong'");
}

#[tokio::test]
async fn a_plan_sees_its_own_changes_and_makes_none() {
    let host = LocalHost::new(Mode::Plan).await;
    for (module, arguments, expected) in [
        ("copy", "{dest: DIR/etc/a, content: x}", Status::Failed),
        ("file", "{path: DIR/etc, state: directory}", Status::Changed),
        ("copy", "{dest: DIR/etc/a, content: x}", Status::Changed),
        ("copy", "{dest: DIR/etc/a, content: x}", Status::Ok),
        ("file", "{path: DIR/link, src: etc/a, state: link}", Status::Changed),
        ("file", "{path: DIR/link, mode: '600'}", Status::Changed),
        ("file", "{path: DIR/etc/a, mode: '600'}", Status::Ok),
        ("file", "{path: DIR/etc, state: absent}", Status::Changed),
        ("slurp", "src: DIR/etc/a", Status::Failed),
        ("file", "{path: DIR/built, state: absent}", Status::Ok),
        ("command", "cmd: touch DIR/built", Status::MayChange),
        ("file", "{path: DIR/built, state: absent}", Status::MayChange),
        ("file", "{path: DIR/built, mode: '600'}", Status::MayChange),
        ("copy", "{dest: DIR/new/a, content: x}", Status::Changed),
    ] {
        let outcome = host.run(module, arguments).await;
        assert_eq!(outcome.status, expected, "{module} {arguments}: {:?}", outcome.error);
    }
    assert_eq!(host.run("stat", "path: DIR/built").await.data["stat"], Value::Unknown);
    assert_eq!(host.run("slurp", "src: DIR/built").await.data["content"], Value::Unknown);
    assert_eq!(host.run("shell", "cmd: date").await.data["stdout"], Value::Unknown);
    assert_eq!(fs::read_dir(host.folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn check_mode_skips_a_command_unless_it_says_what_it_creates() {
    let host = LocalHost::new(Mode::Check).await;
    assert_eq!(host.run("command", "cmd: touch a").await.status, Status::Skipped);
    assert_eq!(host.run("command", "{cmd: touch a, creates: a}").await.status, Status::Changed);
    assert!(!host.path("a").exists());
}

#[tokio::test]
async fn check_mode_gives_later_tasks_a_result_that_they_can_use() {
    let host = LocalHost::new(Mode::Check).await;
    let outcome = host.run("copy", "{dest: DIR/a, content: x, owner: not-made-yet}").await;
    assert_eq!(pick(&outcome, "changed owner uid"), "True 'not-made-yet' None");
}
