//! The bundled examples and a single server, from blank containers to a running job.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::lab::{Lab, assert_has, assert_lacks};
use super::status;
use crate::support::{Sandbox, repository};

fn with_example(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut copy = sandbox.program("cp");
    sandbox.finish(copy.arg("-r").arg(repository(name)).arg("inventory")).success();
    sandbox
}

const FINGERPRINT: &str = "find /etc /usr/local /var/lib /var/spool -type f \
    -not -path '/var/lib/systemd/*' -not -path '/var/lib/wtmpdb/*' -not -path '/var/lib/lastlog/*' \
    -printf '%p %s %T@\\n' | sort | md5sum";

#[test]
fn the_lab_goes_from_blank_to_isolated_gpus_and_survives_its_primary() {
    let sandbox = with_example("inventory/lab");
    let lab = Lab::up(&sandbox, "login01", &[]);

    let before = lab.sh("ctl01", FINGERPRINT);
    let plan = lab.forge(&["plan", "--fail-on-changes"]).exits(3);
    for line in ["+ package slurmd ", "+ /etc/slurm/slurm.conf ", "! start slurmctld "] {
        assert_has(&plan, line);
    }
    assert_eq!(lab.sh("ctl01", FINGERPRINT), before);

    let apply = lab.forge(&["apply", "-vvv"]).success();
    let key = lab.sh("ctl01", "base64 -w0 /etc/munge/munge.key");
    let password = lab.sh("ctl01", "sed -n 's/^StoragePass=//p' /etc/slurm/slurmdbd.conf");
    for secret in [&key[..24], &hex::encode(STANDARD.decode(&key).unwrap())[..24], &password] {
        assert_lacks(&apply, secret);
        lab.sh("ctl01", &format!("! journalctl | grep -qF -- '{secret}'"));
    }
    assert_eq!(lab.slurm("sinfo -h -N -o '%T' | sort -u"), "idle");

    let open_each = "for gpu in /dev/nvidia[0-9]; do cat \\$gpu 2>&1; done; true";
    let job = format!("su - user1 -c \"srun --gres=gpu:2 sh -c '{open_each}'\"");
    let answers = lab.slurm(&job);
    assert_eq!(answers.matches("No such device").count(), 2, "{answers}");
    assert_eq!(answers.matches("not permitted").count(), 6, "{answers}");
    lab.wait_for("login01", "sacct -nX -u user1 -o alloctres%80 | grep -q gres/gpu:h100=2");

    // One round trip describes a node and gathers its facts, and one serves all its roles.
    for (command, verdict) in [("apply", "Nothing changed"), ("plan", "Nothing would change")] {
        let settled = lab.forge(&[command, "-vv"]).success();
        assert_has(&settled, verdict);
        assert_eq!(settled.round_trips("gpu-a100-003"), 2, "{settled}");
        assert_has(&settled, "the facts that plays gather filter=Some(");
    }
    lab.sh("gpu-a100-003", "echo ConstrainCores=no >> /etc/slurm/cgroup.conf");
    assert_has(&lab.forge(&["plan"]).success(), "-ConstrainCores=no");
    lab.apply();
    lab.sh("gpu-a100-003", "! grep -q ConstrainCores=no /etc/slurm/cgroup.conf");

    // The primary has the database too, and a backup that was told to reload would wait for that.
    let job = lab.start_job("-N2");
    lab.edit("group_vars/all.yml", "MaxTime: 24:00:00", "MaxTime: 36:00:00");
    lab.apply();
    lab.wait_for("ctl01", "cd /shared/slurm-state; test part_state -nt slurmforge-stamp");
    lab.stop("ctl01");
    lab.wait_for("login01", "sinfo -h -p processing -o %l | grep -x 1-12:00:00");
    lab.assert_runs(&job);
}

#[test]
fn the_large_example_applies_to_a_sample_of_its_hosts() {
    let sandbox = with_example("inventory/large");
    let lab = Lab::up(&sandbox, "login01", &["--per-group", "2"]);
    let apply = lab.apply();
    for substitute in ["stands in for 24.05", "not what they declare", "in place of an NFS export"]
    {
        assert_has(&apply, substitute);
    }
    assert_eq!(lab.slurm("srun -p h100 -N2 --gres=gpu:8 hostname | wc -l"), "2");
    lab.assert_settled();
    status::tests_run_and_tell_busy_from_broken(&lab);
    status::a_sick_cluster_gives_a_bundle_without_secrets(&lab);
}

#[test]
fn one_server_is_a_cluster() {
    let sandbox = Sandbox::new();
    sandbox.run(&["init", "--gpu-nodes", "box"]).success();
    let lab = Lab::up(&sandbox, "box", &[]);

    lab.sh("box", "mkdir /etc/slurm; echo SlurmctldHost=elsewhere > /etc/slurm/slurm.conf");
    assert_has(&lab.forge(&["apply"]).exits(1), "a Slurm that slurmforge did not set up");
    lab.sh("box", "test ! -e /var/lib/slurmforge; rm -r /etc/slurm");

    lab.apply();
    assert_eq!(lab.slurm("srun --gres=gpu:2 printenv CUDA_VISIBLE_DEVICES"), "0,1");
    lab.assert_settled();

    // With no job left, even the way in which nodes are shared can change.
    let linear = "slurm_config: { SelectType: select/linear, SelectTypeParameters: CR_Memory }";
    sandbox.write("inventory/group_vars/all.yml", linear);
    lab.wait_for("box", "test -z \"$(squeue -h)\"");
    lab.apply();
    lab.slurm("scontrol show config | grep -q select/linear && srun true");

    lab.sh(
        "box",
        "systemctl stop slurmctld; rm -r /var/spool/slurmctld/*; ! systemctl start slurmctld",
    );
    assert_has(&lab.forge(&["apply"]).exits(1), "no controller has the cluster's state");
    lab.forge(&["apply", "--discard-state"]).success();

    lab.sh("box", "cd /etc/ssh; rm ssh_host_*; ssh-keygen -A; systemctl restart ssh");
    assert_has(&lab.forge(&["apply"]).exits(4), "--replace");
    assert_has(&lab.forge(&["apply", "--replace", "box"]).success(), "Nothing changed");
}
