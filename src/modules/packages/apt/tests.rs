use super::lists::Times;
use super::*;
use crate::modules::testing::{commands, decide, plan};

fn host(mode: Mode) -> Observed {
    let slurmd = Deb { architecture: "amd64".into(), ..Deb::installed("slurmd", "24.11.5-4") };
    let removed = Deb { status: "config-files".into(), ..Deb::installed("chrony", "4.6-1") };
    let dependency = Deb { is_automatic: true, ..Deb::installed("libc6", "2.41-1") };
    let mut host = Observed::default()
        .with(Debs("slurmd".into()), vec![slurmd.clone()])
        .with(Debs("slurm*".into()), vec![slurmd])
        .with(Debs("chrony".into()), vec![removed])
        .with(Debs("libc6".into()), vec![dependency])
        .with(Debs("munge".into()), Vec::new())
        .with(ListTimes, Times { now: 1000, updated: 400 })
        .with(unfinished(), Output::new(1, "").into());
    host.task.mode = mode;
    host
}

fn after(mut host: Observed, name: &'static str, output: Output) -> Observed {
    host.task.outputs.insert(name, output);
    host
}

#[test]
fn apt_runs_only_for_what_dpkg_does_not_have() {
    for (arguments, expected) in [
        ("{name: [slurmd, slurmd=24.11*, slurmd>=24.9], cache_valid_time: 601}", ""),
        ("{name: 'slurmd,munge,chrony'}", "apt-get install munge chrony"),
        (
            "{name: slurmd=25.05*, force: no, allow_downgrade: yes}",
            "apt-get --allow-downgrades install 'slurmd=25.05*'",
        ),
        ("{name: slurmd, state: latest}", "apt-get install slurmd"),
        ("{name: munge, state: latest, only_upgrade: yes}", ""),
        ("{name: libc6}", "apt-mark manual libc6"),
        ("{name: [munge, chrony, slurmd=1], state: absent}", ""),
        (
            "{name: [chrony, 'slurm*'], state: absent, purge: yes}",
            "apt-get --purge remove chrony slurmd:amd64",
        ),
        ("{name: '*'}", ""),
        ("{name: '*', state: absent}", ""),
        ("{name: '*', state: latest}", "apt-get upgrade --with-new-pkgs"),
        ("{upgrade: yes}", "apt-get upgrade --with-new-pkgs"),
        ("{name: slurmd, cache_valid_time: 599}", "12"),
    ] {
        let commands = commands(&decide::<Apt>(arguments, host(Mode::Apply)).unwrap());
        let commands = commands.replace("(script) 60 '' '--force-confdef --force-confold' ", "");
        let words = commands.trim_start_matches("(script) 60 5 ").split(' ');
        let mut words = words.filter(|word| *word != "-qy" && !word.starts_with("-o"));
        assert_eq!(words.join(" "), expected, "{arguments}");
    }
}

#[test]
fn a_name_is_never_an_option_a_removal_or_a_search() {
    for name in ["--purge", "slurmd-", "slurmd=1-", "?installed", "~i", "a b", "a=1=2", "a<2"] {
        assert!(
            decide::<Apt>(&format!("{{name: '{name}'}}"), host(Mode::Apply)).is_err(),
            "{name}"
        );
    }
}

#[test]
fn changes_are_read_from_the_output() {
    let output = "Removing old (1.0) ...\nUnpacking libmunge2:amd64 (0.5-1) ...\n\
        Unpacking slurmd (25.05-1) over (24.11-4) ...\nSetting up slurmd (25.05-1) ...\n\
        Removing user munge ...\nSetting up half (2) ...\n";
    let host = after(host(Mode::Apply), "apt-get", Output::new(0, output));
    assert_eq!(
        plan(&decide::<Apt>("{name: munge}", host).unwrap()),
        "- package old (1.0)\n+ package libmunge2 (0.5-1)\n\
         ~ package slurmd (24.11-4 -> 25.05-1)\n~ package half (2)"
    );
}

#[test]
fn a_plan_lists_a_package_once() {
    let simulation = "Inst slurmd (24.11.5-4 Debian [amd64])\nInst munge (0.5-1 Debian [amd64])\n";
    let host = after(host(Mode::Plan), "simulation", Output::new(0, simulation));
    let decision = decide::<Apt>("{name: munge}", host.after(Effect::unforeseeable())).unwrap();
    assert_eq!(plan(&decision), "+ package munge (0.5-1)");
}

#[test]
fn a_plan_expects_a_missing_package_only_from_a_pending_change() {
    let refusal =
        Output { stderr: "E: Unable to locate package munge".into(), ..Output::new(100, "") };
    let host = || after(host(Mode::Plan), "simulation", refusal.clone());
    let failure = decide::<Apt>("{name: munge}", host()).unwrap().failure;
    assert_eq!(failure.unwrap(), "No package matching 'munge' is available");
    let decision = decide::<Apt>("{name: munge}", host().after(lists::outdated())).unwrap();
    assert_eq!(plan(&decision), "+ package munge");
}
