use super::super::authorized_key::AuthorizedKey;
use super::super::getent::Getent;
use super::super::group::Group;
use super::super::user::{GroupsOf, Shadow, User};
use super::{after, edits, failure, refuses, runs};
use crate::host::{Fact, Mode, Observed, Output};
use crate::modules::common::{GroupEntry, GroupNamed, Passwd, UserEntry, getent};
use crate::modules::testing::{arguments, commands, decide, plan};
use crate::value::Value;

const KEYS: &str = "/home/ann/.ssh/authorized_keys";

/// Ann is in the local group `video`, and in a directory's `lab`, which lists no members.
fn host() -> Observed {
    let group = |seen: Observed, (name, entry): (&str, &str)| {
        seen.with(GroupNamed(name.into()), GroupEntry::parse(entry))
    };
    let groups = [
        ("ann", "ann:x:2001:"),
        ("video", "video:x:44:ann"),
        ("hpc", "hpc:x:3000:"),
        ("lab", "lab:*:70002:"),
        ("bo", ""),
    ];
    let listed = Output::new(0, "ann   44 70002\n\0video:x:44:ann\nhpc:x:3000:\n");
    let mut held = GroupsOf::parse(&[GroupsOf("ann".into())], &listed).unwrap();
    let shadow = "ann:$6$old:20000:0:99999:7:::".split(':').map(String::from).collect();
    (groups.into_iter().fold(Observed::default(), group))
        .with(Passwd("ann".into()), UserEntry::parse("ann:x:2001:2001:Ann:/home/ann:/bin/sh"))
        .with(Passwd("bo".into()), None)
        .with(Passwd("hpc".into()), None)
        .with(GroupsOf("ann".into()), held.remove(0))
        .with(Shadow("ann".into()), Some(shadow))
        .with_dir("/home/ann", 0o700)
}

#[test]
fn group_runs_only_what_differs() {
    runs::<Group>(
        host,
        &[
            ("{name: hpc, gid: 3000}", ""),
            ("{name: lab}", ""),
            ("{name: hpc, gid: '3001'}", "groupmod -g 3001 -- hpc"),
            ("{name: bo, gid: 900, system: yes}", "groupadd -g 900 -r -- bo"),
            ("{name: bo}", "groupadd -- bo\ngetent -- group bo"),
            ("{name: hpc, state: absent}", "groupdel -- hpc"),
            ("{name: bo, state: absent}", ""),
        ],
    );
}

#[test]
fn user_runs_only_what_differs() {
    for (given, expected) in [
        ("name: ann, uid: 2001, group: ann, comment: Ann, home: /home/ann/", ""),
        ("name: ann, groups: 'lab, video'", ""),
        ("name: ann, groups: [lab], append: yes", ""),
        ("name: ann, groups: [hpc, lab], append: yes", "usermod -a -G hpc -- ann"),
        ("name: ann, groups: hpc", "usermod -G hpc -- ann"),
        ("name: ann, groups: ''", "usermod -G '' -- ann"),
        ("name: ann, shell: /bin/bash, group: hpc", "usermod -g hpc -s /bin/bash -- ann"),
        ("name: ann, home: /h/ann, move_home: yes", "usermod -d /h/ann -m -- ann"),
        ("name: ann, password: $6$old, password_expire_max: 99999, expires: -1", ""),
        ("name: ann, password: $6$new, update_password: on_create", ""),
        ("name: ann, password: $6$new", "chpasswd -e"),
        ("name: ann, password_lock: yes", "usermod -L -- ann"),
        ("name: ann, expires: 172800", "chage -E 2 -- ann"),
        ("name: ann, state: absent, remove: yes", "userdel -r -- ann"),
        ("name: bo, uid: 900, system: yes, createhome: no", "useradd -u 900 -M -r -- bo"),
        ("name: hpc", "useradd -N -m -- hpc"),
    ] {
        let all = commands(&decide::<User>(&format!("{{{given}}}"), host()).unwrap());
        assert_eq!(all.split("\ngetent").next(), Some(expected), "{given}");
    }
    assert_eq!(failure::<User>("{name: ann, group: bo}", host()), "Group bo does not exist");
    refuses::<User>(&[("{name: ann, password: \"x\\nroot:y\"}", "no hash")]);
}

#[test]
fn a_lone_exclamation_mark_closes_an_account_without_a_password() {
    for (old, expected) in [("", "~ user ann (password)"), ("!", "")] {
        let seen = host().with(Shadow("ann".into()), Some(vec!["ann".into(), old.into()]));
        assert_eq!(plan(&decide::<User>("{name: ann, password: '!'}", seen).unwrap()), expected);
    }
}

#[test]
fn a_plan_sees_the_accounts_that_it_would_create() {
    let planning = || {
        let mut seen = after(host(), decide::<Group>("{name: bo, gid: 2002}", host()).unwrap());
        seen.task.mode = Mode::Plan;
        seen
    };
    let user = "{name: bo, uid: 2002, group: bo, groups: hpc}";
    let created = decide::<User>(user, planning()).unwrap();
    assert_eq!(plan(&created), "+ user bo (uid 2002, group bo, joins hpc)");
    let then = |task| plan(&decide::<User>(task, after(planning(), created.clone())).unwrap());
    assert_eq!(then(user), "");
    assert_eq!(then("{name: bo, groups: ''}"), "~ user bo (leaves hpc)");

    let key = "{user: bo, key: ssh-ed25519 AAAA bo@lab}";
    let authorized = plan(&decide::<AuthorizedKey>(key, after(host(), created.clone())).unwrap());
    assert!(authorized.ends_with("0600, adds ssh-ed25519 bo@lab)"), "{authorized}");
    let looked_up = decide::<Getent>("{database: passwd}", after(host(), created)).unwrap();
    assert_eq!(looked_up.facts.get("getent_passwd"), Some(&Value::Unknown));
}

#[test]
fn authorized_key_touches_only_its_own_lines() {
    let old = "# site\nno-pty,from=\"a, b\" ssh-rsa AAAA old one\nssh-ed25519 BBBB\n";
    let host = || host().with_dir("/home/ann/.ssh", 0o700).with_file(KEYS, 0o600, old);
    edits::<AuthorizedKey>(
        host,
        KEYS,
        &[
            ("{user: ann, key: \"ssh-ed25519 BBBB \\r\\n\"}", None),
            ("{user: ann, key: ssh-rsa AAAA old one, key_options: 'from=\"a, b\",no-pty'}", None),
            ("{user: ann, key: ssh-rsa CCCC, state: absent}", None),
            ("{user: ann, key: ssh-rsa CCCC c}", Some(&format!("{old}ssh-rsa CCCC c\n"))),
            ("{user: ann, key: ssh-rsa AAAA}", Some("# site\nssh-ed25519 BBBB\nssh-rsa AAAA\n")),
            ("{user: ann, key: ssh-rsa AAAA, state: absent}", Some("# site\nssh-ed25519 BBBB\n")),
            ("{user: ann, key: ssh-ed25519 BBBB, exclusive: yes}", Some("ssh-ed25519 BBBB\n")),
        ],
    );
    refuses::<AuthorizedKey>(&[
        ("{user: ann, key: -----BEGIN OPENSSH PRIVATE KEY-----}", "line 1 of `key`"),
        ("{user: ann, key: ssh-rsa AAAA, comment: \"a\\nb\"}", "line break"),
    ]);
}

#[test]
fn getent_splits_entries_into_facts() {
    for (database, code, text, expected) in [
        ("group", 0, "k:x:7:a,b\n", "{k: [x, '7', 'a,b']}"),
        ("services", 0, "k 1/tcp\nk 1/udp\n", "{k: [[1/tcp], [1/udp]]}"),
        ("passwd", 2, "", "{k: null}"),
    ] {
        let seen =
            Observed::default().with(getent(database).arg("k"), Output::new(code, text).into());
        let given = format!("{{database: {database}, key: k, fail_key: no}}");
        let facts = decide::<Getent>(&given, seen).unwrap().facts;
        assert_eq!(facts.get(&*format!("getent_{database}")), Some(&arguments(expected).into()));
    }
}
