//! One cluster with people, storage, a fabric and monitoring all switched on.

mod monitoring;
mod people;
mod storage;

use super::lab::{Lab, assert_has};
use crate::support::Sandbox;

const HOSTS: &str = "\
[slurm_controllers]\nctl\n[slurm_dbd]\nctl\n[nfs_servers]\nctl\n[monitoring]\nctl\n\
[login]\nlogin\n[gpu_nodes]\ngpu1 ib_interface=ib0 ib_switch=leaf1\n";

const VARIABLES: &str = "group_vars/all.yml";

#[test]
fn a_cluster_with_every_part_serves_its_users_and_settles() {
    let sandbox = Sandbox::new();
    sandbox.write("inventory/hosts", HOSTS);
    let variables = include_str!("all.yml").replace("$SANDBOX", sandbox.root().to_str().unwrap());
    sandbox.write(&format!("inventory/{VARIABLES}"), variables);
    let lab = Lab::up(&sandbox, "login", &["--package", "slapd"]);
    people::start_directory(&lab);

    storage::a_mount_that_would_hide_a_file_is_refused(&lab);
    let first = lab.apply();
    assert_has(&first, "skipped, as a container cannot do it: mounting /home");
    lab.assert_settled();
    assert_has(&lab.forge(&["plan"]).success(), "Nothing would change.");

    storage::is_in_place(&lab);
    people::log_in_and_run_jobs(&lab);
    people::are_held_to_their_jobs_and_limits(&lab);
    monitoring::sees_every_host(&lab);
    people::cannot_lock_the_admin_out(&lab);
    people::lose_what_leaves_the_inventory(&lab);
    storage::the_topology_can_leave(&lab);
}
