//! What GPU nodes are told, and what a change of that takes.

use super::sim::*;
use crate::cluster::basics::paths;
use crate::cluster::goal::{Departed, driver};
use crate::cluster::model::Limit;
use crate::cluster::parts::roles::Variables;
use crate::slurm::{File, Release};
use crate::software::Installed;
use crate::value::Value;

fn gres_conf(story: &mut Story) -> String {
    story.fleet.host("gpu1").state.text(paths::of(File::Gres)).unwrap().into()
}

#[test]
fn a_busy_cluster_gets_nvidias_flag_in_one_apply_and_can_go_back() {
    for release in Release::KNOWN {
        let mut spec = Spec::new(release);
        spec.vars =
            "slurm_gres_lines: [{Name: gpu, Type: a100, File: '/dev/nvidia[0-3]'}]\n".into();
        let mut story = Story::busy(spec, true);
        let before = gres_conf(&mut story);
        story.spec.vars.clear();
        assert!(story.apply(&Apply::default()).unwrap().deferred.is_empty());
        assert_eq!(gres_conf(&mut story), before.replace("3]\n", "3] Flags=nvidia_gpu_env\n"));
        assert_ne!(gres_conf(&mut story), before);
        story.run(&Command::Rollback).unwrap();
        assert_eq!(gres_conf(&mut story), before);
    }
}

#[test]
fn an_imported_cluster_gets_no_flag() {
    let spec = Spec { is_imported: true, ..Spec::new(Release::NEWEST) };
    assert!(gres_conf(&mut Story::busy(spec, true)).ends_with(" File=/dev/nvidia[0-3]\n"));
}

/// What a blank `gpu1` with this software is due for, and a part of its variable `slurmforge`.
fn told(hosts: &str, vars: &str, software: &[&str], path: &[&str]) -> (Option<String>, String) {
    let story = Story::blank(Spec::new(Release::NEWEST), true);
    let written =
        Written::new(&(story.spec.hosts_file() + hosts), &(story.spec.vars_file() + vars));
    let (cluster, blueprint) = (&written.cluster, written.blueprint());
    let seen = story.fleet.observe(cluster);
    let goal = written.goal(&seen, &Limit::default(), &Departed::default());
    let member = cluster.member(&"gpu1".into()).unwrap();
    let mut host = seen.hosts[&member.host].clone();
    (host.installed, host.is_vacant) = (Installed::parse(software, &[]), true);
    let all = Variables::new(cluster, &seen, &goal, &blueprint.new_secrets).of(member, &host);
    let mut value = Value::from(all);
    for key in ["slurmforge"].iter().chain(path) {
        value = value.get(key).unwrap().clone();
    }
    (driver::change(member, &host), value.to_string())
}

#[test]
fn an_nvlink_5_node_is_not_done_without_its_subnet_manager() {
    let begun =
        ["library 580.95.05", "module 580.95.05", "file /usr/bin/nv-fabricmanager", "nvlink5"];
    let due = |vars: &str, software: &[&str]| {
        told("", &format!("nvidia_driver_version: 580\n{vars}"), software, &[]).0
    };
    assert_eq!(due("", &begun).unwrap(), "NVIDIA's NVLink subnet manager");
    assert_eq!(due("nvidia_fabric_manager: false", &begun), None);
    let done = [&begun[..], &["nvlink5 ready"]].concat();
    assert_eq!(due("", &done), None);
    assert_eq!(due("nvidia_imex_domain: a", &done).unwrap(), "NVIDIA's IMEX");
}

#[test]
fn imex_lists_the_nodes_of_its_own_domain() {
    let nodes = |other: &str| {
        let hosts =
            format!("[gpu_nodes]\ngpu1 nvidia_imex_domain=a\ngpu2 nvidia_imex_domain={other}\n");
        let listed = told(&hosts, "", &["file /usr/bin/nvidia-imex"], &["imex", "nodes"]).1;
        listed.matches("192.0.2.").count()
    };
    assert_eq!([nodes("a"), nodes("b")], [2, 1]);
}

#[test]
fn only_epel_8_has_other_names_for_prometheus() {
    let renamed = |software: &[&str]| {
        told("[monitoring]\nlogin\n", "", software, &["monitoring", "renamed"]).1
    };
    assert!(renamed(&["release \"8.10\""]).contains("golang-github-prometheus-node-exporter"));
    assert_eq!(renamed(&["release \"9.4\""]), "{}");
}

#[test]
fn a_controller_without_tar_gets_it_for_its_backups() {
    let packages =
        |hosts| told(hosts, "slurm_state_dir: /nas/state", &[], &["packages", "of_system"]).1;
    assert!(packages("[slurm_controllers]\ngpu1\n").contains("tar"));
    assert!(!packages("").contains("tar"));
}
