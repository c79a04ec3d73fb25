use super::super::cron::{Cron, Crontab};
use super::super::firewalld::{Firewalld, firewall};
use super::super::service::Service;
use super::super::service_facts::{ServiceFacts, listing};
use super::super::systemd::Systemd;
use super::super::unit::{Properties, SystemUnit};
use super::{after, edits, failure, refuses, runs};
use crate::host::{Doubt, Effect, Mode, Observed, Output};
use crate::modules::Module;
use crate::modules::testing::{arguments, decide, parse, plan};

fn units() -> Observed {
    let unit = |seen: Observed, (name, id, load, active, file)| {
        let text = format!(
            "ExecStart=a\n\nb\nId={id}.service\nLoadState={load}\nActiveState={active}\n\
             UnitFileState={file}\n"
        );
        let [properties] = Properties::parse_all(&text).try_into().unwrap();
        seen.with(SystemUnit(format!("{name}.service")), properties)
    };
    let units = [
        ("munge", "munge", "loaded", "active", "enabled"),
        ("slurmd", "slurmd", "loaded", "failed", "disabled"),
        ("sshd", "ssh", "loaded", "active", "enabled"),
        ("dbus", "dbus", "loaded", "active", "static"),
        ("cups", "cups", "masked", "inactive", "masked"),
        ("new", "new", "not-found", "inactive", ""),
    ];
    units.into_iter().fold(Observed::default(), unit)
}

#[test]
fn a_unit_gets_only_the_verbs_that_it_needs() {
    for (given, expected) in [
        ("name: munge.service, state: started, enabled: yes", ""),
        ("name: munge, state: restarted", "restart"),
        ("name: munge, state: stopped, enabled: no, masked: yes", "disable mask stop"),
        ("name: slurmd, state: reloaded, enabled: yes", "enable start"),
        ("name: slurmd, state: stopped, enabled: no", ""),
        ("name: dbus, enabled: yes", ""),
        ("name: cups, masked: no, enabled: yes, state: started", "unmask enable start"),
        ("name: new, masked: yes", "mask"),
    ] {
        let decision = decide::<Service>(&format!("{{{given}}}"), units()).unwrap();
        let verbs = decision.changes().map(|change| &change.details[0]);
        assert_eq!(itertools::join(verbs, " "), expected, "{given}");
    }
    runs::<Systemd>(
        units,
        &[
            ("{name: sshd, enabled: no}", "(script) --system disable -- ssh.service"),
            ("{daemon-reload: yes}", "(script) --system daemon-reload"),
        ],
    );
    refuses::<Systemd>(&[("{state: started}", "`name`"), ("{name: 'a*', enabled: no}", "pattern")]);
    refuses::<Service>(&[("{name: a, state: started, use: openrc}", "only systemd")]);
}

#[test]
fn a_missing_unit_is_an_error_unless_the_plan_may_bring_it() {
    let start = "{name: new, state: started}";
    let planning = || {
        let mut seen = units();
        seen.task.mode = Mode::Plan;
        seen
    };
    assert!(failure::<Systemd>(start, planning()).starts_with("Could not find the requested"));
    let written = planning().with_file("/etc/systemd/system/new.service", 0o644, "");
    assert_eq!(plan(&decide::<Systemd>(start, written).unwrap()), "~ unit new.service (start)");

    let pending = planning().after(Effect::unforeseeable());
    let module: Systemd = parse(start).unwrap();
    let decision = module.decide(&pending).unwrap();
    assert_eq!(pending.doubt(), Doubt::Real);
    assert_eq!(plan(&decide::<Systemd>(start, after(pending, decision)).unwrap()), "");
}

#[test]
fn service_facts_join_units_files_and_scripts() {
    let text = "a.service loaded active running A\nb.service loaded failed failed B\n\0\
                a.service enabled enabled\nb.service enabled -\nc@.service static -\n\
                d.service alias -\n\0active\n\0a\n";
    let seen = Observed::default().with(listing(), Output::new(0, text).into());
    let expected = "services: {
        a: {name: a, state: running, source: sysv},
        a.service: {name: a.service, state: running, source: systemd, status: enabled},
        b.service: {name: b.service, state: stopped, source: systemd, status: failed},
        c@.service: {name: c@.service, state: unknown, source: systemd, status: static},
        d.service: {name: d.service, state: active, source: systemd, status: alias}}";
    assert_eq!(decide::<ServiceFacts>("{}", seen).unwrap().facts, arguments(expected));
}

#[test]
fn cron_finds_a_job_by_its_name() {
    let path = "/etc/cron.d/site";
    let old = "A=\"1\"\n#Ansible: lost\n#Ansible: nhc\n5 * * * * root nhc\n@daily root tidy\n";
    let with = |from: &str, to: &str| Some(old.replacen(from, to, 1));
    for (given, expected) in [
        ("name: nhc, job: nhc, minute: 5", None),
        ("name: none, state: absent", None),
        ("name: nhc, job: nhc, minute: 5, disabled: yes", with("5 *", "#5 *")),
        ("name: nhc, state: absent", with("#Ansible: nhc\n5 * * * * root nhc\n", "")),
        ("name: lost, job: x", with("lost\n", "lost\n* * * * * root x\n")),
        ("name: t, job: tidy, special_time: daily", with("@daily", "#Ansible: t\n@daily")),
        ("name: A, env: yes, value: 1", None),
        ("name: B, env: yes, value: 2, insertafter: A", with("\n", "\nB=\"2\"\n")),
    ] {
        let given = format!("{{{given}, cron_file: site, user: root}}");
        let host = || Observed::default().with_file(path, 0o644, old);
        edits::<Cron>(host, path, &[(&given, expected.as_deref())]);
    }
    let empty = Observed::default().with(Crontab(None), Vec::new());
    assert_eq!(plan(&decide::<Cron>("{name: a, job: b}", empty).unwrap()), "+ cron job a");
    refuses::<Cron>(&[
        ("{name: a, job: \"b\\nc\"}", "line break"),
        ("{name: a, job: b, hour: 1, special_time: daily}", "not both"),
        ("{name: a, job: b, user: root, cron_file: /etc/crontab}", "the system's"),
    ]);
}

#[test]
fn firewalld_changes_each_store_that_differs() {
    let host = || {
        let answers = [
            ("running", "--query-port=1/tcp", 1, "no"),
            ("permanent", "--query-port=1/tcp", 0, "yes"),
            ("running", "--query-masquerade", 252, ""),
            ("permanent", "--query-masquerade", 0, "yes"),
            ("permanent", "--get-zones", 0, "public work"),
        ];
        answers.into_iter().fold(Observed::default(), |seen, (store, option, code, text)| {
            seen.with(firewall(store).arg(option), Output::new(code, text).into())
        })
    };
    let both = "permanent: yes, immediate: yes";
    runs::<Firewalld>(
        host,
        &[
            ("{port: 1/tcp, state: enabled, permanent: yes}", ""),
            (
                &format!("{{port: 1/tcp, state: enabled, {both}}}"),
                "(script) running --add-port=1/tcp",
            ),
            (
                &format!("{{masquerade: no, state: enabled, offline: yes, {both}}}"),
                "(script) permanent --remove-masquerade",
            ),
            ("{zone: hpc, state: present, permanent: yes}", "(script) permanent --new-zone=hpc"),
        ],
    );
    assert!(failure::<Firewalld>("{masquerade: yes, state: enabled}", host()).contains("running"));
    refuses::<Firewalld>(&[
        ("{port: 22, state: enabled}", "needs a protocol"),
        ("{port: 1/tcp, service: nfs, state: enabled}", "only one"),
    ]);
}
