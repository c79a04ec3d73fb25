use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::host::Mode;
use crate::modules::testing::{LocalHost, parse};
use crate::value::Value;

/// The facts of a made-up report, in which `|` stands for NUL.
fn facts_of(sections: &str) -> Value {
    let text =
        format!("|uname|Linux gpu01.lab 5.14.0 x86_64\n|date|1700000000 -0330 NST 0\n{sections}");
    let machine = Machine(Part::all().collect());
    let answers = Machine::parse(&[machine], &Output::new(0, text.replace('|', "\0"))).unwrap();
    let (facts, clock) = &answers[0];
    Map::clone(facts).with("ansible_date_time", clock.as_ref().unwrap().facts()).into()
}

fn pick(facts: &Value, paths: &str) -> String {
    let value = |path: &str| {
        let path = format!("ansible_{path}");
        path.split('.').try_fold(facts, Value::get).map_or("-".into(), Value::to_string)
    };
    itertools::join(paths.split(' ').map(value), " ")
}

#[test]
fn distributions_have_ansibles_names() {
    let keys = "distribution os_family distribution_version distribution_major_version distribution_release";
    for (files, expected) in [
        (
            "ID=debian;VERSION_ID=\"12\";VERSION_CODENAME=bookworm\n/etc/debian_version:12.11",
            "Debian Debian 12.11 12 bookworm",
        ),
        (
            "ID=ubuntu;VERSION_ID=\"24.04\";VERSION_CODENAME=noble\n/etc/debian_version:trixie/sid",
            "Ubuntu Debian 24.04 24 noble",
        ),
        (
            "ID=\"rocky\";VERSION_ID=\"9.4\"\n/etc/redhat-release:Rocky Linux release 9.4 (Blue Onyx)",
            "Rocky RedHat 9.4 9 Blue Onyx",
        ),
        (
            "ID=\"centos\";VERSION_ID=\"7\"\n/etc/redhat-release:CentOS Linux release 7.9.2009 (Core)",
            "CentOS RedHat 7.9 7 Core",
        ),
        ("ID=new;NAME=New;ID_LIKE=\"rhel fedora\";VERSION_ID=1", "New RedHat 1 1 NA"),
    ] {
        let files = files.replace(';', "\n/etc/os-release:");
        assert_eq!(pick(&facts_of(&format!("|files|/etc/os-release:{files}\n")), keys), expected);
    }
}

#[test]
fn sockets_cores_and_threads_are_counted() {
    let processor = |n: usize| {
        format!("processor\t: {n}\nphysical id\t: {}\nsiblings\t: 4\ncpu cores\t: 2\n", n / 4)
    };
    let facts = facts_of(&format!("|processors|{}", (0..8).map(processor).collect::<String>()));
    let keys = "processor_count processor_cores processor_threads_per_core processor_vcpus";
    assert_eq!(pick(&facts, keys), "2 2 2 8");
    assert_eq!(
        pick(&facts, "hostname domain date_time.hour date_time.tz_offset"),
        "gpu01 lab 18 -0330"
    );
}

#[test]
fn the_default_route_names_its_address() {
    let facts = facts_of(
        "|files|/sys/class/net/ib-0/mtu:2044\n/sys/class/net/ib-0/type:32\n|ip|\
         3: ib-0    inet 10.1.2.3/20 brd 10.1.15.255 scope global ib-0\\  valid_lft forever\n\
         8.8.8.8 via 10.1.0.1 dev ib-0 src 10.1.2.3 uid 0 \\    cache\n",
    );
    let keys = "default_ipv4.address default_ipv4.gateway default_ipv6 ib_0.type ib_0.ipv4.network";
    assert_eq!(pick(&facts, keys), "10.1.2.3 10.1.0.1 {} infiniband 10.1.0.0");
}

#[test]
fn subsets_choose_the_costly_facts() {
    for (subset, hardware, network) in [
        ("all", true, true),
        ("min", false, false),
        ("!all", false, false),
        ("!hardware", false, true),
        ("!all,!min,mounts", true, false),
    ] {
        let setup: Setup = parse(&format!("gather_subset: '{subset}'")).unwrap();
        let has = [Part::Hardware, Part::Network].map(|part| setup.machine().0.contains(&part));
        assert_eq!(has, [hardware, network], "{subset}");
    }
    assert!(parse::<Setup>("gather_subset: hardwear").is_err());
}

#[test]
fn a_filter_of_plain_names_saves_the_other_parts() {
    let parts = |filter| {
        let setup: Setup = parse(&format!("filter: '{filter}'")).unwrap();
        itertools::join(setup.machine().0.iter().map(|part| part.name()), " ")
    };
    assert_eq!(parts("ansible_fqdn,memtotal_mb,kernel"), "system names memory");
    assert_eq!(parts("ansible_mem*"), parts("eth0"));
    assert_eq!(parts("eth0").split(' ').count(), Part::all().count());
}

#[tokio::test]
async fn a_fact_is_the_same_alone_as_among_all() {
    let host = LocalHost::new(Mode::Plan).await;
    let moving = "date_time loadavg memfree_mb memory_mb mounts swapfree_mb uptime_seconds \
                  devices interfaces all_ipv4_addresses all_ipv6_addresses";
    let all = host.run("setup", "{}").await.facts;
    for (name, value) in all.iter().filter(|(name, _)| is_separable_fact(&name.to_string())) {
        let alone = host.run("setup", &format!("filter: {name}")).await.facts;
        let alone = alone.get(name).unwrap_or_else(|| panic!("{name} is missing"));
        if moving.split(' ').all(|short| name.to_string() != format!("ansible_{short}")) {
            assert_eq!(alone, value, "{name}");
        }
    }
}

#[tokio::test]
async fn facts_take_one_round_trip_and_local_ones_another() {
    let host = LocalHost::new(Mode::Plan).await;
    let facts = Value::from(host.run("setup", "{fact_path: DIR/none}").await.facts);
    assert_eq!(host.fleet.round_trips("localhost"), 1);
    assert_eq!(pick(&facts, "kernel"), rustix::system::uname().release().to_str().unwrap());
    assert!(facts.get("ansible_memtotal_mb").unwrap().as_int().unwrap() > 0);

    fs::write(host.path("site.fact"), "[rack]\nRow = 3\n").unwrap();
    fs::write(host.path("gpus.fact"), "#!/bin/sh\necho '{\"count\": 8}'\n").unwrap();
    fs::set_permissions(host.path("gpus.fact"), fs::Permissions::from_mode(0o755)).unwrap();
    let facts = Value::from(host.run("setup", "{fact_path: DIR, filter: local}").await.facts);
    let expected = "{'ansible_local': {'gpus': {'count': 8}, 'site': {'rack': {'row': '3'}}}}";
    assert_eq!(facts.to_string(), expected);
}
