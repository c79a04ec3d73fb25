use std::fs;

use super::archive::Unpacking;
use super::lineinfile::LineInFile;
use crate::host::{Body, Mode, Observed, Output, Precondition};
use crate::modules::common::{Identity, User};
use crate::modules::testing::{LocalHost, arguments, decide};
use crate::modules::{self, Step};

#[test]
fn an_edit_replaces_only_the_content_that_it_saw() {
    let seen = Observed::default().with_file("/etc/conf", 0o644, "a\n");
    let decision = decide::<LineInFile>("{path: /etc/conf, line: b}", seen).unwrap();
    let Step::Put(file) = &decision.actions[0].step else { panic!("nothing is written") };
    assert_eq!(file.precondition, Precondition::Checksum(Body::from("a\n").checksum()));
}

#[test]
fn utf_16_is_not_edited() {
    let seen = Observed::default().with_file("/etc/conf", 0o644, b"\xff\xfea\0");
    let error = decide::<LineInFile>("{path: /etc/conf, line: b}", seen).err().unwrap();
    assert!(error.to_string().contains("UTF-16"));
}

#[test]
fn bad_arguments_are_refused() {
    for (module, given, expected) in [
        ("lineinfile", "{path: a}", "`line` is required"),
        ("lineinfile", "{path: a, line: b, regexp: '('}", "invalid regular expression"),
        ("blockinfile", "{path: a, insertafter: b, insertbefore: c}", "not both"),
        ("ini_file", "{path: a, option: b}", "`value` or `values` is required"),
        ("ini_file", r#"{path: a, option: b, value: "c\nd=e"}"#, "settings of their own"),
        ("ini_file", r#"{path: a, option: "b\nd", value: c}"#, "line break"),
        ("find", "{paths: a, age: 3y}", "one of s, m, h, d, w"),
        ("tempfile", "prefix: ../a", "slash"),
        ("unarchive", "{src: 'https://h/a.tgz', dest: b}", "needs `remote_src`"),
        ("expect", "{command: a, responses: {'.*': b}}", "before any output"),
    ] {
        let error = modules::find(module).unwrap().check(arguments(given)).unwrap_err();
        assert!(format!("{error:#}").contains(expected), "{module}: {error:#}");
    }
}

#[test]
fn what_a_task_sets_after_unpacking_is_no_difference() {
    for (given, said, differs) in [
        ("{}", "a: Uid differs", true),
        ("owner: slurm", "a: Uid differs", false),
        ("owner: slurm", "a: Gid differs", true),
        ("extra_opts: [--no-same-owner]", "a: Gid differs", false),
        ("mode: '0755'", "a: Mode differs", false),
        ("mode: '0755'", "a: Contents differ", true),
        ("{}", "tar: a: Warning: Cannot stat: No such file or directory", true),
        ("{}", "/bin/tar: : Warning: Cannot stat: No such file or directory", false),
        ("{}", "tar: Removing leading `/' from member names", false),
    ] {
        let unpacking: Unpacking = modules::arguments::parse(arguments(given)).unwrap();
        let seen = Observed::default().with(Identity, User::root());
        let survey = unpacking.survey(&seen, &Output::new(0, format!("a\n\0{said}\n"))).unwrap();
        assert_eq!(survey.differs, differs, "{given} {said}");
    }
}

#[tokio::test]
async fn lineinfile_names_its_backup() {
    let host = LocalHost::new(Mode::Apply).await;
    fs::write(host.path("conf"), "a\n").unwrap();
    let outcome = host.run("lineinfile", "{path: DIR/conf, line: b, backup: yes}").await;
    assert_eq!(fs::read_to_string(outcome.data["backup"].to_string()).unwrap(), "a\n");
}

#[tokio::test]
async fn a_missing_file_is_created_only_to_hold_something_present() {
    let host = LocalHost::new(Mode::Apply).await;
    for (module, given, expected) in [
        ("blockinfile", "block: ''", Some("")),
        ("blockinfile", "state: absent", None),
        ("lineinfile", "line: a, regexp: b, backrefs: yes", None),
        ("ini_file", "option: a, state: absent", None),
        ("ini_file", r#"section: s, option: a, value: "b\n""#, Some("\n[s]\na = b\n")),
    ] {
        for _ in 0..2 {
            host.run(module, &format!("{{path: DIR/new, create: yes, {given}}}")).await;
            assert_eq!(fs::read_to_string(host.path("new")).ok().as_deref(), expected, "{given}");
        }
        fs::remove_file(host.path("new")).ok();
    }
}

#[tokio::test]
async fn find_selects_by_mode_and_sums_with_any_algorithm() {
    let host = LocalHost::new(Mode::Apply).await;
    host.run("copy", "{dest: DIR/open, content: a, mode: '666'}").await;
    host.run("copy", "{dest: DIR/closed, content: '', mode: '600'}").await;
    for (given, checksum) in [
        ("mode: u=rw", "d41d8cd98f00b204e9800998ecf8427e"),
        ("mode: o=w, exact_mode: no", "0cc175b9c0f1b6a831c399e269772661"),
    ] {
        let given = format!("{{paths: DIR, get_checksum: yes, checksum_algorithm: md5, {given}}}");
        let found = host.run("find", &given).await;
        let [file] = found.data["files"].as_list().unwrap() else { panic!("{given}") };
        assert_eq!(file.get("checksum").unwrap().to_string(), checksum);
    }
}
