use super::super::hostname::{Hostname, NodeName};
use super::super::kernel_blacklist::KernelBlacklist;
use super::super::modprobe::{Loaded, Modprobe};
use super::super::mount::{Mount, MountedAt};
use super::super::pam_limits::PamLimits;
use super::super::sysctl::{Running, Sysctl};
use super::super::timezone::{Timezone, Zone};
use super::{edits, refuses, runs};
use crate::event::{Diff, Status};
use crate::host::{Command, Fact, Mode, Observed, Output};
use crate::modules::testing::{LocalHost, decide, parse, plan};
use crate::value::Value;

#[test]
fn hostname_sets_the_running_name_and_the_file() {
    let host = || {
        let seen = Observed::default().with(NodeName, "gpu01".into());
        seen.with_file("/etc/hostname", 0o644, "# image\nlocalhost\n")
    };
    edits::<Hostname>(
        host,
        "/etc/hostname",
        &[("{name: gpu01}", Some("# image\ngpu01\n")), ("{name: localhost}", None)],
    );
    runs::<Hostname>(
        host,
        &[("{name: gpu01}", ""), ("{name: a}", "(script) a\ngetent -- hosts a")],
    );
}

#[test]
fn mount_works_before_it_is_written_down() {
    let fstab = "# c\ns:/home  /home/  nfs  hard\n/dev/a none swap sw 0 0\n";
    let host = || {
        let real = Command::new(["realpath", "-m", "--", "/a b"]);
        (Observed::default().with_file("/etc/fstab", 0o644, fstab).with_dir("/", 0o755))
            .with(MountedAt("/home".into()), Some("s:/home".into()))
            .with(MountedAt("/a b".into()), None)
            .with(real, Output::new(0, "/a b\n").into())
    };
    let home = "path: /home, src: 's:/home', fstype: nfs";
    for (given, expected) in [
        (&*format!("{home}, opts: hard, state: mounted"), ""),
        (&format!("{home}, state: mounted"), "! mount /home (remount)\n~ /etc/fstab"),
        (&format!("{home}, state: present"), "~ /etc/fstab"),
        (
            "path: /home, src: 's:/new', fstype: nfs, state: mounted",
            "~ mount /home (s:/home -> s:/new)\n~ /etc/fstab",
        ),
        (
            "path: /home, src: 's.lab:/home/', fstype: nfs, state: mounted",
            "! mount /home (remount)\n~ /etc/fstab",
        ),
        ("path: /home, state: absent", "- mount /home\n~ /etc/fstab"),
        ("path: /a b, state: unmounted", ""),
        (
            "path: /a b, src: t, fstype: tmpfs, state: mounted",
            "+ /a b/ (root:root 0755)\n+ mount /a b (t)\n~ /etc/fstab",
        ),
    ] {
        assert_eq!(plan(&decide::<Mount>(&format!("{{{given}}}"), host()).unwrap()), expected);
    }
    edits::<Mount>(
        host,
        "/etc/fstab",
        &[
            (
                "{path: /a b, src: t, fstype: tmpfs, boot: no, state: present}",
                Some(&format!("{fstab}t /a\\040b tmpfs defaults,noauto 0 0\n")),
            ),
            (
                "{path: none, src: /dev/b, fstype: swap, opts: sw, state: present}",
                Some(&format!("{fstab}/dev/b none swap sw 0 0\n")),
            ),
        ],
    );
}

#[test]
fn a_password_that_leaves_fstab_is_not_shown() {
    let mut seen = Observed::default().with_file("/etc/fstab", 0o644, "//s/a /a cifs password=b\n");
    seen.task.diff = true;
    let decision = decide::<Mount>("{path: /a, state: absent_from_fstab}", seen).unwrap();
    assert_eq!(decision.changes().next().unwrap().diff, Some(Diff::Withheld("secret")));
}

#[test]
fn sysctl_compares_the_file_and_the_kernel() {
    let keys = ["net.ipv4.conf.ib0/8001.rp_filter", "a.b", "a.none"].map(|key| Running(key.into()));
    let text = "/proc/sys/net/ipv4/conf/ib0.8001/rp_filter:2\n/proc/sys/a/b:1\t2\n";
    let values = Running::parse(&keys, &Output::new(2, text)).unwrap();
    assert_eq!(values, [Some("2".into()), Some("1 2".into()), None]);

    let host = || {
        let seen = Observed::default().with(Running("a.b".into()), Some("1 2".into()));
        let seen = seen.with(Running("a.c".into()), Some("0".into()));
        seen.with_file("/etc/sysctl.conf", 0o644, "a.b = 0\na.c=1\na.b = 1  2\n")
    };
    runs::<Sysctl>(
        host,
        &[
            ("{name: a.b, value: 1 2}", ""),
            ("{name: a.c, value: yes, reload: no}", ""),
            ("{name: a.c, value: yes}", "(script) a.c=1\nsysctl -p /etc/sysctl.conf"),
        ],
    );
    edits::<Sysctl>(
        host,
        "/etc/sysctl.conf",
        &[
            ("{name: a.b, value: 0}", Some("a.b=0\na.c=1\n")),
            ("{name: a.b, state: absent}", Some("a.c=1\n")),
        ],
    );
}

#[test]
fn kernel_modules_are_the_same_with_a_dash_or_an_underscore() {
    let keys = ["nvidia_uvm", "ib_core", "nvidia"].map(|key| Loaded(key.into()));
    let listed = Output::new(0, "nvidia_uvm 1 0 - Live\nkernel/drivers/ib-core.ko\n");
    assert_eq!(Loaded::parse(&keys, &listed).unwrap(), [true, true, false]);

    let host = || {
        let module: Modprobe = parse("{name: a-b}").unwrap();
        let found = Output::new(0, "/etc/modules-load.d/site.conf\n");
        (Observed::default().with(Loaded("a_b".into()), true).with(Loaded("c".into()), false))
            .with(module.mentions("/etc/modules-load.d"), found.into())
            .with(module.mentions("/etc/modprobe.d"), Output::new(1, "").into())
            .with_file("/etc/modules-load.d/site.conf", 0o644, "a_b\nd\n")
            .with_file("/b.conf", 0o644, "blacklist a_b\n")
    };
    runs::<Modprobe>(
        host,
        &[
            ("{name: a-b}", ""),
            ("{name: a-b, state: absent}", "modprobe -r -- a-b"),
            ("{name: c, params: x=1 y=2}", "modprobe -- c x=1 y=2"),
        ],
    );
    edits::<Modprobe>(
        host,
        "/etc/modules-load.d/site.conf",
        &[
            ("{name: a-b, persistent: present}", None),
            ("{name: a-b, persistent: absent}", Some("#a_b\nd\n")),
        ],
    );
    edits::<KernelBlacklist>(
        host,
        "/b.conf",
        &[
            ("{name: a-b, blacklist_file: /b.conf}", None),
            ("{name: a, blacklist_file: /b.conf}", Some("blacklist a_b\nblacklist a\n")),
            ("{name: a-b, blacklist_file: /b.conf, state: absent}", Some("")),
        ],
    );
}

#[test]
fn pam_limits_keeps_the_stricter_or_looser_value() {
    let path = "/etc/security/limits.conf";
    let host = || Observed::default().with_file(path, 0o644, "* - memlock 64 # old\n");
    let limit = |rest| format!("{{domain: '*', limit_type: '-', limit_item: memlock, {rest}}}");
    edits::<PamLimits>(
        host,
        path,
        &[
            (&limit("value: 64"), None),
            (&limit("value: unlimited, use_min: yes"), None),
            (&limit("value: unlimited, use_max: yes"), Some("*\t-\tmemlock\tunlimited\t# old\n")),
        ],
    );
    refuses::<PamLimits>(&[(&limit("value: lots"), "a number")]);
}

#[test]
fn timezone_is_set_only_if_it_differs() {
    runs::<Timezone>(
        || Observed::default().with(Zone, "Etc/UTC".into()),
        &[
            ("{name: Etc/UTC, hwclock: UTC}", ""),
            ("{name: Asia/Tokyo}", "timedatectl set-timezone Asia/Tokyo"),
            ("{hwclock: local}", "timedatectl set-local-rtc yes"),
        ],
    );
}

#[tokio::test]
async fn wait_for_sees_ports_and_files() {
    let host = LocalHost::new(Mode::Apply).await;
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::fs::write(host.path("log"), "starting\nready on 6817\n").unwrap();
    for (given, expected) in [
        (format!("port: {port}"), Status::Ok),
        (format!("port: {port}, state: stopped"), Status::Failed),
        ("path: DIR/none".into(), Status::Failed),
        ("path: DIR/none, state: absent".into(), Status::Ok),
        (r"path: DIR/log, search_regex: '\<ready\>'".into(), Status::Failed),
        ("path: DIR/log, search_regex: ^done".into(), Status::Failed),
    ] {
        let outcome = host.run("wait_for", &format!("{{{given}, timeout: 0}}")).await;
        assert_eq!(outcome.status, expected, "{given}");
    }
    let found = host.run("wait_for", r"{path: DIR/log, search_regex: '^ready on (\d+)$'}").await;
    assert_eq!(found.data.get("match_groups"), Some(&Value::from(vec!["6817"])));
}

#[tokio::test]
async fn reboot_refuses_this_machine() {
    let host = LocalHost::new(Mode::Apply).await;
    let task = "{reboot_command: touch DIR/rebooted, reboot_timeout: 0}";
    assert_eq!(host.run("reboot", task).await.status, Status::Failed);
    assert!(!host.path("rebooted").exists());
}
