use super::archive::Unpacking;
use super::lineinfile::LineInFile;
use crate::host::{Body, Observed, Output, Precondition};
use crate::modules::common::{Identity, User};
use crate::modules::testing::{arguments, decide};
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
