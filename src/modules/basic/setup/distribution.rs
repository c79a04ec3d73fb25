//! Which operating system it is, and how it manages packages and services.

use super::report::Report;
use crate::value::Map;

/// The `ID` of os-release, and Ansible's names for the distribution and its family.
const DISTRIBUTIONS: &[(&str, &str, &str)] = &[
    ("debian", "Debian", "Debian"),
    ("ubuntu", "Ubuntu", "Debian"),
    ("linuxmint", "Linux Mint", "Debian"),
    ("rhel", "RedHat", "RedHat"),
    ("centos", "CentOS", "RedHat"),
    ("rocky", "Rocky", "RedHat"),
    ("almalinux", "AlmaLinux", "RedHat"),
    ("ol", "OracleLinux", "RedHat"),
    ("scientific", "Scientific", "RedHat"),
    ("fedora", "Fedora", "RedHat"),
    ("amzn", "Amazon", "RedHat"),
    ("sles", "SLES", "Suse"),
    ("sle_hpc", "SLES", "Suse"),
    ("opensuse-leap", "openSUSE Leap", "Suse"),
    ("opensuse-tumbleweed", "openSUSE Tumbleweed", "Suse"),
    ("suse", "SUSE", "Suse"),
    ("arch", "Archlinux", "Archlinux"),
    ("alpine", "Alpine", "Alpine"),
];

/// Each family's package managers, the preferred one first.
const PACKAGE_MANAGERS: &[(&str, &str, &str)] = &[
    ("Debian", "/usr/bin/apt-get", "apt"),
    ("RedHat", "/usr/bin/dnf5", "dnf5"),
    ("RedHat", "/usr/bin/dnf", "dnf"),
    ("RedHat", "/usr/bin/yum", "yum"),
    ("Suse", "/usr/bin/zypper", "zypper"),
    ("Archlinux", "/usr/bin/pacman", "pacman"),
    ("Alpine", "/sbin/apk", "apk"),
];

pub fn facts(report: &Report) -> Map {
    if let Some(version) = report.section("macos").lines().next() {
        let kernel = report.section("uname").split(' ').nth(2).unwrap_or_default();
        return identity("MacOSX", "Darwin", version, kernel)
            .with("pkg_mgr", "homebrew")
            .with("service_mgr", "launchd");
    }
    let setting = |key| {
        report
            .setting("/etc/os-release", key)
            .or_else(|| report.setting("/usr/lib/os-release", key))
    };
    let id = setting("ID").unwrap_or_default();
    let known = |id: &str| DISTRIBUTIONS.iter().find(|(known, ..)| *known == id);
    let name = known(id).map(|known| known.1).or(setting("NAME")).unwrap_or("OtherLinux");
    let mut relatives = [id].into_iter().chain(setting("ID_LIKE").unwrap_or_default().split(' '));
    let family = relatives.find_map(known).map_or(name, |known| known.2);

    // Debian and CentOS keep their point release out of os-release.
    let banner = report.line("/etc/redhat-release").unwrap_or_default();
    let precise = match id {
        "debian" => report.line("/etc/debian_version"),
        "centos" => banner.split_once("release ").and_then(|(_, rest)| rest.split(' ').next()),
        _ => None,
    };
    let precise = precise.filter(|version| version.starts_with(|c: char| c.is_ascii_digit()));
    let precise = precise.map(|version| itertools::join(version.split('.').take(2), "."));
    let version = precise.as_deref().or(setting("VERSION_ID")).unwrap_or("NA");
    let release = setting("VERSION_CODENAME")
        .or_else(|| banner.contains(" Stream ").then_some("Stream"))
        .or_else(|| banner.rsplit_once('(')?.1.strip_suffix(')'))
        .or_else(|| version.split('.').nth(1).filter(|_| family == "Suse"))
        .unwrap_or("NA");

    let mut facts = identity(name, family, version, release);
    if let Some(minor) = version.split('.').nth(1).filter(|_| matches!(id, "debian" | "amzn")) {
        facts.set("distribution_minor_version", minor);
    }
    let major = version.split('.').next();
    let short_version = setting("VERSION_ID").unwrap_or(version);
    let lsb = Map::new()
        .with("id", name)
        .with("description", setting("PRETTY_NAME"))
        .with("release", short_version)
        .with("major_release", major)
        .with("codename", release);
    let managers = || PACKAGE_MANAGERS.iter().filter(|(_, path, _)| report.exists(path));
    let manager = managers().find(|(of, ..)| *of == family).or_else(|| managers().next());
    facts
        .with("lsb", lsb)
        .with("pkg_mgr", manager.map_or("unknown", |manager| manager.2))
        .with("service_mgr", service_manager(report))
}

fn identity(name: &str, family: &str, version: &str, release: &str) -> Map {
    Map::new()
        .with("distribution", name)
        .with("os_family", family)
        .with("distribution_version", version)
        .with("distribution_major_version", version.split('.').next())
        .with("distribution_release", release)
}

fn service_manager<'a>(report: &Report<'a>) -> &'a str {
    match report.line("/proc/1/comm") {
        _ if report.exists("/run/systemd/system") => "systemd",
        Some(first) if first != "init" && !first.ends_with("sh") => first,
        _ if report.exists("/etc/init.d") => "sysvinit",
        _ => "service",
    }
}
