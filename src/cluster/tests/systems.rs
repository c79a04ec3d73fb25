//! What commands do about the hosts' firewalls, network filesystems and distributions.

use super::checks::Case;
use super::sim::*;
use crate::cluster::basics::Version;
use crate::cluster::state::{HostState, Installed, Offers, System};
use crate::slurm::Release;

fn having(lines: &'static [&'static str]) -> impl Fn(&mut HostState) {
    move |host| host.system = System::parse(lines)
}

#[test]
fn a_new_node_is_let_through_the_firewalls_outside_the_limit_too() {
    const OPENING: &str = "let the cluster's members through the firewall";
    let mut story = Story::busy(Spec::new(Release::V24_11), true);
    let opened = |story: &mut Story, limit: &[Name]| {
        story.apply(&Apply { limit: limit.into(), ..Apply::default() }).unwrap();
        story.changes.iter().filter(|it| it.ends_with(OPENING)).count()
    };
    having(&["firewall ufw"])(&mut story.fleet.host("login").state);
    story.spec.vars = "cluster_firewall: keep\n".into();
    assert_eq!(opened(&mut story, &[]), 0);
    story.spec.vars.clear();
    assert_eq!([opened(&mut story, &[]), opened(&mut story, &[])], [1, 0]);

    story.tell(&[Event::Change(Change::Node("gpu3", Declares::Nothing))]);
    assert_eq!(opened(&mut story, &["gpu3"]), 1);
    let address = story.fleet.host("gpu3").state.addresses[0];
    let firewall = story.fleet.host("login").state.system.firewall.clone().unwrap();
    assert!(firewall.trusted.iter().any(|network| network.contains(&address)));
}

#[test]
fn a_mount_that_does_not_answer_is_named() {
    const SILENT: &[&str] = &["silent /home /home nas:/home"];
    (Case::blank().on(&["gpu1", "gpu2"], having(SILENT)))
        .finds("gpu[1-2]: the mount /home from nas:/home does not answer");
    Case::busy().on(&["gpu1"], having(SILENT)).finds("");
    let without_state = |host: &mut HostState| {
        having(&["silent /var/spool/slurmctld /var/spool nas:/spool"])(host);
        host.state_dir = Default::default();
    };
    (Case::busy().on(&CONTROLLERS, without_state))
        .finds("ctl[1-2]: the mount /var/spool from nas:/spool does not answer");
}

#[test]
fn a_slurm_that_could_run_no_job_is_not_installed() {
    let offering = |version: &str, unmet_needs: &[&str]| {
        let default = Version::of_package(version);
        let unmet_needs = unmet_needs.iter().map(ToString::to_string).collect();
        let offers = Offers {
            all: Vec::from_iter(default),
            default,
            unmet_needs,
            is_fresh: true,
            ..Offers::default()
        };
        let case = Case::blank().on(&HOSTS, |host| {
            host.installed = Installed::parse(&["distribution \"rocky\"", "release \"9.5\""], &[]);
            host.offers = Some(offers.clone());
        });
        let found = case.findings_without_variables();
        let found = found.iter().find(|it| it.is_error());
        found
            .map(|it| format!("{}. {}", it.message, it.hint.as_deref().unwrap()))
            .unwrap_or_default()
    };
    assert_eq!(offering("22.05.9", &[]), "");
    assert!(offering("21.08.5", &[]).contains("Slurm 21.08 is too old"));
    let cure = "run `dnf -y install epel-release && crb enable`";
    assert!(offering("", &[]).contains(cure));
    let lacking = offering("24.11.5", &["libjwt.so.1"]);
    assert!(lacking.contains("what Slurm needs: libjwt.so.1") && lacking.contains(cure));
}

#[test]
fn a_new_host_that_lacks_epel_is_refused_with_the_cure_for_its_system() {
    let case = Case::blank().on(&HOSTS, |host| {
        host.installed = Installed::parse(&["distribution \"rhel\"", "release \"9.5\""], &[]);
        host.installed.lacking_from_epel = vec!["dkms".into()];
    });
    let found = case.findings_without_variables();
    let found = found.iter().find(|it| it.is_error()).unwrap();
    assert!(found.message.ends_with("no repository has what its roles install: dkms"), "{found}");
    assert!(found.hint.as_ref().unwrap().starts_with("download epel-release-latest-9.noarch.rpm"));
}

#[test]
fn a_node_with_cgroup_v2_needs_the_plugin_for_it() {
    let named = Case::busy().named_plugins();
    let with = |plugin: &str| {
        Case::busy().on(&["gpu1"], |host| {
            having(&["file /sys/fs/cgroup/cgroup.controllers"])(host);
            host.plugins.extend(named.iter().cloned().chain([plugin.into()]));
        })
    };
    with("cgroup_v2.so").finds("");
    with("cgroup_v1.so")
        .finds("warning: gpu1: has cgroup v2, and this build of Slurm has no plugin for it");
}

#[test]
fn time_servers_that_would_have_no_effect_get_a_warning() {
    let running = |service: &str| {
        let case = Case::busy().with("ntp_servers: [time.lab]");
        case.on(&["gpu1"], |host| host.time_service = Some(service.into()))
    };
    running("systemd-timesyncd.service").finds("");
    running("ntpsec.service")
        .finds("warning: gpu1: runs ntpsec.service, on which `ntp_servers` has no effect");
}

#[test]
fn ipv4_is_not_switched_off_on_hosts_that_have_nothing_else() {
    Case::busy().with("slurm_config: { CommunicationParameters: 'EnableIPv6,DisableIPv4' }").finds(
        "ctl[1-2],db,gpu[1-2],login: is known by no IPv6 address, which `DisableIPv4` needs \
         @ 'EnableIPv6,DisableIPv4'",
    );
}
