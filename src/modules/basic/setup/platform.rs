//! The facts of Ansible's `min` subset: names, the kernel, the user, the time and security.

use std::time::Instant;

use itertools::Itertools;
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::report::Report;
use crate::value::{Map, Value};

pub fn facts(report: &Report) -> Option<Map> {
    let (system, node, kernel, machine) =
        report.section("uname").split_whitespace().next_tuple()?;
    let mut names = report.section("names").split_whitespace().skip(1);
    let fqdn = names.clone().find(|name| name.contains('.')).or(names.next()).unwrap_or(node);
    let is_enabled = |path| if report.exists(path) { "enabled" } else { "disabled" };
    let mut facts = Map::new()
        .with("system", system)
        .with("nodename", node)
        .with("hostname", node.split('.').next())
        .with("fqdn", fqdn)
        .with("domain", fqdn.split_once('.').map_or("", |(_, domain)| domain))
        .with("kernel", kernel)
        .with("kernel_version", report.line("/proc/sys/kernel/version"))
        .with("machine", machine)
        .with("architecture", if machine == "i686" { "i386" } else { machine })
        .with(
            "userspace_bits",
            if machine.contains("64") || machine == "s390x" { "64" } else { "32" },
        )
        .with("is_chroot", report.exists("chroot"))
        .with("fips", report.line("/proc/sys/crypto/fips_enabled") == Some("1"))
        .with("apparmor", Map::new().with("status", is_enabled("/sys/kernel/security/apparmor")))
        .with("selinux", selinux(report))
        .with("dns", dns(report));
    if machine == "x86_64" {
        facts.set("userspace_architecture", machine);
    }
    if let Some(id) = report.line("/etc/machine-id") {
        facts.set("machine_id", id);
    }
    if let Some(line) = report.line("/proc/loadavg") {
        let loads = line.split(' ').map(|load| load.parse::<f64>().ok());
        facts.set("loadavg", ["1m", "5m", "15m"].into_iter().zip(loads).collect::<Map>());
    }
    for kind in report.between("/etc/ssh/ssh_host_", "_key.pub") {
        let mut words = report.line(&format!("/etc/ssh/ssh_host_{kind}_key.pub"))?.split(' ');
        facts.set(format!("ssh_host_key_{kind}_public_keytype"), words.next());
        facts.set(format!("ssh_host_key_{kind}_public"), words.next());
    }
    facts
        .extend([user(report), command_line(report), virtualization(report)].into_iter().flatten());
    facts.extend(python(report).into_iter().flatten());
    Some(facts)
}

fn user(report: &Report) -> Map {
    let mut facts = Map::new();
    // macOS has three more fields in the middle.
    let entry: Vec<_> = report.section("user").trim_end().split(':').collect();
    if let [name, _, uid, gid, .., gecos, home, shell] = entry[..] {
        facts = facts
            .with("user_id", name)
            .with("user_uid", uid.parse::<u32>().ok())
            .with("user_gid", gid.parse::<u32>().ok())
            .with("user_gecos", gecos)
            .with("user_dir", home)
            .with("user_shell", shell);
    }
    for (key, kind) in [("Uid", "user"), ("Gid", "group")] {
        let ids = report.setting("/proc/self/status", key).unwrap_or_default().split_whitespace();
        for (which, id) in ["real", "effective"].into_iter().zip(ids) {
            facts.set(format!("{which}_{kind}_id"), id.parse::<u32>().ok());
        }
    }
    facts
}

/// `cmdline` keeps the last value of a repeated key, and `proc_cmdline` all of them.
fn command_line(report: &Report) -> Map {
    let words = shlex::split(report.line("/proc/cmdline").unwrap_or_default()).unwrap_or_default();
    let mut all: indexmap::IndexMap<&str, Vec<Value>> = indexmap::IndexMap::new();
    for word in &words {
        let (key, value) =
            word.split_once('=').map_or((&**word, true.into()), |(k, v)| (k, v.into()));
        all.entry(key).or_default().push(value);
    }
    let last: Map = all.iter().map(|(key, values)| (*key, values.last().cloned())).collect();
    let every = all.into_iter().map(|(key, mut values)| {
        (key, if values.len() == 1 { values.remove(0) } else { values.into() })
    });
    Map::new().with("cmdline", last).with("proc_cmdline", every.collect::<Map>())
}

fn selinux(report: &Report) -> Map {
    let Some(enforce) = report.line("/sys/fs/selinux/enforce") else {
        return Map::new().with("status", "disabled");
    };
    let configured = |key| report.setting("/etc/selinux/config", key).unwrap_or("unknown");
    Map::new()
        .with("status", "enabled")
        .with("mode", if enforce == "1" { "enforcing" } else { "permissive" })
        .with("config_mode", configured("SELINUX"))
        .with("type", configured("SELINUXTYPE"))
        .with("policyvers", report.number("/sys/fs/selinux/policyvers"))
}

fn dns(report: &Report) -> Map {
    let values = |keyword: &str| -> Vec<&str> {
        let lines = report.lines("/etc/resolv.conf").iter().map(|line| line.split_whitespace());
        lines
            .filter_map(|mut words| (words.next() == Some(keyword)).then_some(words))
            .flatten()
            .collect()
    };
    let option = |option: &str| match option.split_once(':') {
        Some((name, value)) => (name.to_owned(), Value::from(value)),
        None => (option.to_owned(), true.into()),
    };
    let mut dns = Map::new()
        .with("nameservers", values("nameserver"))
        .with("search", values("search"))
        .with("domain", values("domain").pop())
        .with("options", values("options").into_iter().map(option).collect::<Map>());
    dns.retain(|_, value| value.is_truthy());
    dns
}

fn virtualization(report: &Report) -> Map {
    let dmi = |name| report.line(&format!("/sys/class/dmi/id/{name}")).unwrap_or_default();
    let maker = format!("{} {}", dmi("sys_vendor"), dmi("product_name"));
    let machine = [
        ("OpenStack", "openstack"),
        ("KVM", "kvm"),
        ("QEMU", "kvm"),
        ("Amazon EC2", "kvm"),
        ("Google", "kvm"),
        ("VMware", "VMware"),
        ("VirtualBox", "virtualbox"),
        ("Virtual Machine", "VirtualPC"),
        ("Parallels", "parallels"),
    ];
    let guest = (report.exists("/.dockerenv").then_some("docker"))
        .or(report.exists("/run/.containerenv").then_some("podman"))
        .or(report.line("/run/systemd/container"))
        .or(report.line("/sys/hypervisor/type"))
        .or(machine.into_iter().find(|(sign, _)| maker.contains(sign)).map(|(_, kind)| kind));
    let (kind, role) = match guest {
        Some(kind) => (kind, "guest"),
        None if report.exists("/dev/kvm") => ("kvm", "host"),
        None => ("NA", "NA"),
    };
    Map::new().with("virtualization_type", kind).with("virtualization_role", role)
}

/// The system's Python, by the name that its link points to. It is never started.
fn python(report: &Report) -> Option<Map> {
    let minor: u32 = report.link("/usr/bin/python3")?.strip_prefix("python3.")?.parse().ok()?;
    let version = Map::new().with("major", 3).with("minor", minor);
    let python = Map::new().with("executable", "/usr/bin/python3").with("version", version);
    Some(Map::new().with("python", python).with("python_version", format!("3.{minor}")))
}

/// The host's clock. It runs on, so that cached facts still tell the time.
#[derive(Clone)]
pub struct Clock {
    then: Timestamp,
    read_at: Instant,
    offset: Offset,
    zone: String,
}

impl Clock {
    /// From `date '+%s %z %Z %N'`. Not every `date` knows the nanoseconds.
    pub fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace();
        let (seconds, offset, zone) = words.next_tuple()?;
        let nanoseconds = words.next().and_then(|word| word.parse().ok()).unwrap_or(0);
        let offset: i32 = offset.parse().ok()?;
        Some(Self {
            then: Timestamp::new(seconds.parse().ok()?, nanoseconds).ok()?,
            read_at: Instant::now(),
            offset: Offset::from_seconds(offset / 100 * 3600 + offset % 100 * 60).ok()?,
            zone: zone.into(),
        })
    }

    pub fn facts(&self) -> Map {
        let now = self.then.checked_add(self.read_at.elapsed()).unwrap_or(self.then);
        let local = now.to_zoned_datetime(TimeZone::fixed(self.offset));
        let formats = [
            ("year", "%Y"),
            ("month", "%m"),
            ("weekday", "%A"),
            ("weekday_number", "%w"),
            ("weeknumber", "%W"),
            ("day", "%d"),
            ("hour", "%H"),
            ("minute", "%M"),
            ("second", "%S"),
            ("epoch", "%s"),
            ("epoch_int", "%s"),
            ("date", "%F"),
            ("time", "%T"),
            ("iso8601_basic", "%Y%m%dT%H%M%S%6f"),
            ("iso8601_basic_short", "%Y%m%dT%H%M%S"),
            ("tz_offset", "%z"),
        ];
        let facts =
            formats.into_iter().map(|(key, format)| (key, local.strftime(format).to_string()));
        facts
            .collect::<Map>()
            .with("iso8601", format!("{now:.0}"))
            .with("iso8601_micro", format!("{now:.6}"))
            .with("tz", &self.zone)
    }
}
