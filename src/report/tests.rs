use std::ops::RangeInclusive;

use insta::assert_snapshot;
use proptest::prelude::*;

use super::*;
use crate::diagnostic::Source;
use crate::event::{Change, Diff, HostResult, Recap, Status, Tally, Verb};
use crate::secret::conceal;
use crate::value::Map;

fn gpus(numbers: RangeInclusive<u32>) -> impl DoubleEndedIterator<Item = Arc<str>> {
    numbers.map(|number| format!("gpu{number:04}").into())
}

fn on(numbers: RangeInclusive<u32>, status: Status, fill: impl Fn(&mut HostResult)) -> Vec<Event> {
    let result = |host| {
        let mut result = HostResult::new(host, status);
        fill(&mut result);
        Event::Result(result.into())
    };
    gpus(numbers).rev().map(result).collect()
}

fn section(title: &str) -> Vec<Event> {
    vec![Event::Section { title: title.into() }]
}

fn task(name: &str, results: &[Vec<Event>]) -> Vec<Event> {
    let started = Event::TaskStarted { name: name.into(), hosts: 0, handler: false };
    [vec![started], results.concat(), vec![Event::TaskFinished]].concat()
}

fn edit(path: &str, before: &str, after: &str) -> Change {
    let diff = Diff::Text { before: before.into(), after: after.into() };
    Change::new(Verb::Modify, path).with_diff(diff)
}

fn plan_view(hosts: u32) -> View {
    View { style: Style::Changes, all_hosts: gpus(1..=hosts).collect(), ..View::default() }
}

/// What a terminal would show, with stderr's lines marked.
fn merged(printed: impl Iterator<Item = Printed>) -> String {
    let marked = |stderr: &str| stderr.lines().map(|line| format!("2> {line}\n")).collect();
    printed.flat_map(|printed| [printed.stdout, marked(&printed.stderr)]).collect()
}

fn shown(view: &View, events: &[Vec<Event>]) -> String {
    let mut lines = lines::Lines::default();
    merged(events.concat().into_iter().map(|event| lines.render(event, view)))
}

fn as_json(view: &View, events: &[Vec<Event>]) -> String {
    let mut json = json::Json::default();
    merged(events.concat().into_iter().map(|event| json.render(event, view)))
}

fn error_at(source: &Arc<Source>, part: &str, message: &str) -> Diagnostic {
    let start = source.text().find(part).unwrap();
    Diagnostic::error(message).at(&source.at(start..start + part.len()))
}

/// A run on `hosts` hosts, of which the last two fail.
fn playbook(hosts: u32) -> Vec<Vec<Event>> {
    let source = Source::new("site.yml", "- name: Start\n  service: name=slurmd\n");
    let error = error_at(&source, "service", "slurmd did not start");
    let tally = |failed| Tally { ok: 2 - failed, changed: 1, failed, ..Tally::default() };
    let recap = Recap {
        hosts: gpus(1..=hosts).zip(1..).map(|(h, n)| (h, tally((n > hosts - 2).into()))).collect(),
        unrun_handlers: [("Restart munge".into(), gpus(hosts - 1..=hosts).collect())].into(),
    };
    let change = edit("/etc/motd", "old\n", "new\n");
    let failed = on(hosts - 1..=hosts, Status::Failed, |r| r.error = Some(error.clone()));
    vec![
        section("Nodes"),
        task("Greet", &[on(1..=hosts, Status::Changed, |r| r.changes.push(change.clone()))]),
        task("Start", &[failed, on(1..=hosts - 2, Status::Ok, |_| {})]),
        vec![Event::Recap(recap)],
    ]
}

#[test]
fn a_log_has_a_line_a_host_and_one_error_a_cause() {
    assert_snapshot!(shown(&View::default(), &playbook(3)), @r"
    PLAY [Nodes]

    TASK [Greet]
    changed: [gpu0003]
    changed: [gpu0002]
    changed: [gpu0001]

    TASK [Start]
    failed: [gpu0003]
    failed: [gpu0002]
    ok: [gpu0001]
    2> error: gpu[0002-0003]: slurmd did not start
    2>  --> site.yml:2:3
    2>   |
    2> 2 |   service: name=slurmd
    2>   |   ^^^^^^^

    PLAY RECAP
    gpu0001 : ok=2 changed=1 unreachable=0 failed=0 skipped=0 rescued=0 ignored=0
    gpu0002 : ok=1 changed=1 unreachable=0 failed=1 skipped=0 rescued=0 ignored=0
    gpu0003 : ok=1 changed=1 unreachable=0 failed=1 skipped=0 rescued=0 ignored=0

    Handlers that were notified and did not run:
      Restart munge on gpu[0002-0003]
    ");
}

#[test]
fn a_terminal_stays_readable_at_a_thousand_hosts() {
    let view = View { style: Style::Playbook, folded: true, diffs: true, ..plan_view(1000) };
    assert_snapshot!(shown(&view, &playbook(1000)), @r"
    PLAY [Nodes]

    TASK [Greet]
    changed: all 1000 hosts
    ~ /etc/motd                             all 1000 hosts
        @@ -1 +1 @@
        -old
        +new

    TASK [Start]
    ok: gpu[0001-0998]
    failed: gpu[0999-1000]
    2> error: gpu[0999-1000]: slurmd did not start
    2>  --> site.yml:2:3
    2>   |
    2> 2 |   service: name=slurmd
    2>   |   ^^^^^^^

    PLAY RECAP
    gpu[0001-0998] : ok=2 changed=1 unreachable=0 failed=0 skipped=0 rescued=0 ignored=0
    gpu[0999-1000] : ok=1 changed=1 unreachable=0 failed=1 skipped=0 rescued=0 ignored=0

    Handlers that were notified and did not run:
      Restart munge on gpu[0999-1000]
    ");
}

#[test]
fn json_is_one_object_a_line() {
    let events = [playbook(3), vec![vec![Event::Progress { message: "waiting".into() }]]].concat();
    assert_snapshot!(as_json(&View { diffs: true, ..View::default() }, &events), @r#"
    {"event":"section","title":"Nodes"}
    {"event":"task","name":"Greet","hosts":0,"handler":false}
    {"event":"result","task":"Greet","host":"gpu0003","status":"changed","changes":[{"verb":"modify","subject":"/etc/motd","diff":"@@ -1 +1 @@\n-old\n+new\n"}]}
    {"event":"result","task":"Greet","host":"gpu0002","status":"changed","changes":[{"verb":"modify","subject":"/etc/motd","diff":"@@ -1 +1 @@\n-old\n+new\n"}]}
    {"event":"result","task":"Greet","host":"gpu0001","status":"changed","changes":[{"verb":"modify","subject":"/etc/motd","diff":"@@ -1 +1 @@\n-old\n+new\n"}]}
    {"event":"task","name":"Start","hosts":0,"handler":false}
    {"event":"result","task":"Start","host":"gpu0003","status":"failed","error":{"kind":"error","message":"slurmd did not start","file":"site.yml","line":2,"column":3}}
    {"event":"result","task":"Start","host":"gpu0002","status":"failed","error":{"kind":"error","message":"slurmd did not start","file":"site.yml","line":2,"column":3}}
    {"event":"result","task":"Start","host":"gpu0001","status":"ok"}
    {"event":"recap","hosts":{"gpu0001":{"ok":2,"changed":1,"unreachable":0,"failed":0,"skipped":0,"rescued":0,"ignored":0,"may_change":0},"gpu0002":{"ok":1,"changed":1,"unreachable":0,"failed":1,"skipped":0,"rescued":0,"ignored":0,"may_change":0},"gpu0003":{"ok":1,"changed":1,"unreachable":0,"failed":1,"skipped":0,"rescued":0,"ignored":0,"may_change":0}},"unrun_handlers":{"Restart munge":["gpu0002","gpu0003"]}}
    2> {"event":"progress","message":"waiting"}
    "#);
}

#[test]
fn a_plan_shows_only_what_changes() {
    let limit = |result: &mut HostResult| {
        let file = |time| format!("# {}\n\n\nA=1\nMaxTime={time}\n", result.host);
        result.changes.push(edit("/etc/slurm/slurm.conf", &file(3), &file(7)));
    };
    let key = Change::new(Verb::Modify, "/etc/munge/munge.key")
        .with_detail("mode 0644 -> 0400")
        .with_diff(Diff::Withheld("secret"));
    let package = Change::new(Verb::Add, "package libpam-slurm-adopt");
    let events = [
        section("Already right"),
        task("Accounts", &[on(1..=13, Status::Ok, |_| {})]),
        section("Slurm"),
        task("Configure", &[on(1..=13, Status::Changed, limit)]),
        task("Key", &[on(2..=2, Status::Changed, |r| r.changes.push(key.clone()))]),
        task("Install", &[on(1..=6, Status::Changed, |r| r.changes.push(package.clone()))]),
        task("Run ldconfig", &[on(1..=6, Status::MayChange, |_| {})]),
        task("Probe", &[on(1..=1, Status::Ignored, |r| r.error = Some(Diagnostic::error("no")))]),
        task(
            "Check",
            &[on(8..=9, Status::Failed, |r| r.error = Some(Diagnostic::error("no GPU")))],
        ),
        vec![Event::Note { message: "Then: scontrol reconfigure.".into() }],
    ];
    assert_snapshot!(shown(&plan_view(13), &events), @r"
    Slurm
    ~ /etc/slurm/slurm.conf                 all 13 hosts
        @@ -3,3 +3,3 @@
         
         A=1
        -MaxTime=3
        +MaxTime=7
    ~ /etc/munge/munge.key                  gpu0002
        mode 0644 -> 0400
        (content not shown: secret)
    + package libpam-slurm-adopt            gpu[0001-0006]
    ? Run ldconfig (may change)             gpu[0001-0006]
    2> error: gpu[0008-0009]: Check: no GPU

    Then: scontrol reconfigure.
    ");
}

#[test]
fn a_loop_does_not_repeat_its_items() {
    let item = |name: &str, status, error: Option<&str>| {
        on(1..=2, status, |result| {
            result.item = Some(name.into());
            result.error = error.map(Diagnostic::error);
        })
    };
    let closing = on(1..=2, Status::Failed, |r| r.error = Some(Diagnostic::error("items failed")));
    let results =
        [item("b", Status::Changed, None), item("a", Status::Failed, Some("no")), closing];
    let view = View { folded: true, ..View::default() };
    assert_snapshot!(shown(&view, &[task("Loop", &results)]), @r"
    TASK [Loop]
    changed: gpu[0001-0002] => (item=b)
    failed: gpu[0001-0002] => (item=a)
    2> error: gpu[0001-0002]: no
    ");
}

#[test]
fn a_warning_is_given_once() {
    let warning = vec![Event::Diagnostic(Diagnostic::warning("old syntax")); 64];
    assert_eq!(shown(&View::default(), &[warning]), "2> warning: old syntax\n");
}

#[test]
fn an_error_says_what_where_and_what_to_do() {
    let source = Source::new("group_vars/gpu.yml", "gpu_type: a100\r\nmemory_mb: 1048576\r\n");
    let error = error_at(&source, "1048576", "gpu[01-64] declare more memory than they have")
        .with_label("the hosts report 1031700 MiB")
        .with_hint("Lower the value.");
    assert_snapshot!(diagnostics::render(&error, None, false), @r"
    error: gpu[01-64] declare more memory than they have
     --> group_vars/gpu.yml:2:12
      |
    2 | memory_mb: 1048576
      |            ^^^^^^^ the hosts report 1031700 MiB
      |
      = help: Lower the value.
    ");
}

#[test]
fn a_quoted_line_gives_no_secret_away() {
    let vault = Source::secret("vault.yml", "a: 1\nname: [hidden\n");
    let hosts = Source::new("hosts", "db ansible_password=tiger-lily-9 ansible_port=ssh\n");
    let errors = [
        error_at(&vault, "[hidden", "this list never ends").with_label("it starts here"),
        error_at(&hosts, "ssh", "not a port"),
        error_at(&hosts, "tiger-lily-9", "cannot read `tiger-lily-9`"),
    ];
    let events = errors.map(Event::Diagnostic).to_vec();
    assert!(!as_json(&View::default(), std::slice::from_ref(&events)).contains("tiger"));
    assert_snapshot!(shown(&View::default(), &[events]), @r"
    2> error: this list never ends
    2> --> vault.yml:2:7
    2>  = note: it starts here
    2> error: not a port
    2>  --> hosts:1:47
    2>   |
    2> 1 | db ansible_password=******** ansible_port=ssh
    2>   |                                           ^^^
    2> error: cannot read `********`
    2>  --> hosts:1:21
    2>   |
    2> 1 | db ansible_password=******** ansible_port=ssh
    2>   |                     ^^^^^^^^
    ");
}

#[test]
fn long_lines_and_long_output_are_cut() {
    let source = Source::new("a.json", format!("{0}oops{0}", "1, ".repeat(50_000)));
    let message = format!("{}\n{}last words", "x".repeat(100_000), "again\n".repeat(10_000));
    let shown = diagnostics::render(&error_at(&source, "oops", &message), None, false);
    assert!(shown.len() < 3000, "{} bytes", shown.len());
    for part in ["a.json:1:150001", "oops", "last words", "(9952 more lines)"] {
        assert!(shown.contains(part), "{part} is not in {shown}");
    }
}

#[test]
fn a_diff_shows_that_a_secret_changed_but_neither_value() {
    conceal("new-heron-feather");
    let before = "StoragePass=old-one\nUser=slurm\nbind old-heron\nPort=1\r\nend";
    let after = "StoragePass=new-one\nUser=slurm\nbind new-heron-feather\nPort=1\r\nend\n";
    let change = edit("/etc/x", before, after);
    let events = [task("Edit", &[on(1..=1, Status::Changed, |r| r.changes.push(change.clone()))])];
    assert_snapshot!(shown(&plan_view(1), &events), @r"
    ~ /etc/x                                gpu0001
        @@ -1,5 +1,5 @@
        -StoragePass=********
        +StoragePass=********
         User=slurm
        -********
        +bind ********
         Port=1\r
        -end
        \ No newline at end of file
        +end
    ");
}

/// Puts `text` into every field of every event, and renders that in every way.
fn everywhere(text: &str) -> Vec<String> {
    let found = Diagnostic::error(text).at(&Source::new(text, text).whole());
    let found = found.with_label(text).with_hint(text);
    let fill = |result: &mut HostResult| {
        result.host = text.into();
        result.item = Some(text.into());
        result.delegated_to = Some(text.into());
        result.message = Some(format!("{text} {text:?}"));
        result.error = Some(found.clone());
        result.changes.push(edit(text, text, "").with_detail(text));
        result.data = Map::new().with(text, vec![text]);
    };
    let recap = Recap {
        hosts: [(text.into(), Tally::default())].into(),
        unrun_handlers: [(text.into(), vec![text.into()])].into(),
    };
    let events = [
        section(text),
        task(text, &[on(1..=1, Status::Changed, fill), on(1..=1, Status::Failed, fill)]),
        vec![Event::Progress { message: text.into() }, Event::Note { message: text.into() }],
        vec![Event::Diagnostic(found.clone()), Event::Recap(recap)],
    ];
    let view =
        |style, folded| View { style, folded, diffs: true, verbose: true, ..View::default() };
    vec![
        shown(&view(Style::Playbook, false), &events),
        shown(&view(Style::Playbook, true), &events),
        shown(&view(Style::Changes, true), &events),
        as_json(&view(Style::Playbook, false), &events),
    ]
}

#[test]
fn no_field_leaks_a_secret_that_needs_escaping() {
    let secret = "quokka\"and\\wombat-77";
    conceal(secret);
    for shown in everywhere(&format!("{}{secret}", "x".repeat(990))) {
        assert!(!shown.contains("quokka") && !shown.contains("wombat"), "{shown}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_text_drives_the_terminal(text in "(pass|[:= \"a-cä日\t\r\n\x07\x1b\u{9b}\u{202e}]){0,24}") {
        for shown in everywhere(&text) {
            prop_assert!(!shown.chars().any(|c| c != '\n' && text::drives_terminal(c)), "{shown:?}");
        }
    }

    #[test]
    fn any_span_can_be_shown(text in "(pass|[:= \"aä日\t\r\n\x1b]){0,16}", a in 0..40usize, b in 0..40usize) {
        let place = Source::new("f", text).at(a..b);
        let shown = diagnostics::render(&Diagnostic::error("bad").at(&place), None, false);
        prop_assert!(shown.contains(&place.to_string()), "{shown}");
    }
}
