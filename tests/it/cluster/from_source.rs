//! A cluster whose Slurm is compiled from SchedMD's tarball, as Debian's source package has it.

use std::process::Stdio;
use std::thread;
use std::time::Duration;

use super::lab::{Lab, assert_has, assert_lacks};
use crate::support::Sandbox;

const HOSTS: &str = "[slurm_controllers]\nctl\n[slurm_dbd]\nctl\n[gpu_nodes]\ng1\ng2\ng3\n";

const ALL: &str = "\
slurm_packages: source
slurm_version: 24.11.5
slurm_source_url: file:///opt/testbed-packages/slurm-source
slurm_configure_options: [\"CFLAGS=-O0 -DIT_IS='$HOME'\"]
download_checksums: file:///opt/testbed-packages/slurm-source/SHA256SUMS
pam_slurm_adopt: true
";

const VARIABLES: &str = "group_vars/all.yml";

fn lab(sandbox: &Sandbox) -> Lab<'_> {
    sandbox.write("inventory/hosts", HOSTS).write("inventory/group_vars/all.yml", ALL);
    Lab::up(sandbox, "ctl", &["--slurm-source", "--package", "libopenmpi-dev"])
}

#[test]
fn slurm_is_built_once_and_runs_an_mpi_job() {
    let sandbox = Sandbox::new();
    let lab = lab(&sandbox);
    let first = ["apply", "--limit", "ctl,g1,g2"];
    let plan = lab.forge(&["plan", "--limit", "ctl,g1,g2"]).success();
    assert_has(&plan, "build Slurm 24.11.5 for debian13");

    let list = "file:///opt/testbed-packages/slurm-source/SHA256SUMS";
    let wrong = format!("{{ slurm-24.11.5.tar.bz2: '{}' }}", "0".repeat(64));
    lab.edit(VARIABLES, list, &wrong);
    assert_has(&lab.forge(&first).exits(2), "checksum");
    lab.sh("g1", "! command -v gcc");
    lab.edit(VARIABLES, &wrong, list);

    // MPICH would bring it, and it has a file of the same name.
    lab.sh("g2", "apt-get -qqy --no-install-recommends install libslurm42t64");
    build_after_kill(&lab, &first);
    lab.sh("g1", "ls /usr/lib/*/slurm/gpu_nvml.so");
    lab.sh("g2", "! command -v gcc && ! ls /usr/lib/*/libnvidia-ml*");
    assert_eq!(lab.slurm("sinfo --version"), "slurm 24.11.5");

    let added = lab.forge(&["apply", "--limit", "g3"]).success();
    assert_has(&added, "copy the packages of Slurm 24.11.5 from ctl");
    assert_lacks(&added, "build Slurm");
    lab.sh("g3", "! command -v gcc");
    lab.assert_settled();
    run_mpi_job(&lab);
}

/// It compiles twice. The second tarball is the first with another number.
#[test]
#[ignore = "too long for CI"]
fn a_cluster_that_was_built_from_source_is_upgraded_and_rolled_back() {
    let sandbox = Sandbox::new();
    let lab = lab(&sandbox);
    lab.apply();
    let job = lab.submit("--hold", "true");
    lab.sh(
        "ctl",
        "set -e; cd /srv; tar -xf /opt/testbed-packages/slurm-source/*.bz2 2>/dev/null ||
         { apt-get -qqy install bzip2 && tar -xf /opt/testbed-packages/slurm-source/*.bz2; }
         sed -i -e '/Micro:/s/5/6/' -e '/Version:/s/24.11.5/24.11.6/' slurm-*/META
         tar -cf - slurm-*/ | bzip2 -1 >slurm-24.11.6.tar.bz2; sha256sum *.bz2 >SHA256SUMS",
    );
    let next =
        ALL.replace("24.11.5", "24.11.6").replace("opt/testbed-packages/slurm-source", "srv");
    sandbox.write("inventory/group_vars/all.yml", next);

    assert_has(&lab.forge(&["upgrade", "--check"]).success(), "build Slurm 24.11.6");
    lab.forge(&["upgrade", "--limit", "ctl"]).success();
    assert_eq!(lab.slurm("sinfo --version"), "slurm 24.11.6");
    lab.forge(&["rollback"]).success();
    assert_eq!(lab.slurm("sinfo --version"), "slurm 24.11.5");

    assert_lacks(&lab.forge(&["upgrade", "--max-unavailable", "3"]).success(), "build Slurm");
    assert_eq!(lab.slurm("sinfo -h -o %v"), "24.11.6");
    assert_eq!(lab.slurm(&format!("squeue -h -j {job} -o %T")), "PENDING");
    lab.assert_settled();
    run_mpi_job(&lab);
}

/// The build goes on without the laptop, and the next run takes its result.
fn build_after_kill(lab: &Lab, arguments: &[&str]) {
    let mut killed =
        lab.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    lab.wait_for("g1", "test -e /usr/bin/gcc");
    lab.wait_for("g1", "test -e /var/cache/slurmforge/slurm-build/source/config.status");
    killed.kill().unwrap();
    killed.wait().unwrap();
    lab.sh(
        "g1",
        "grep -qF \"IT_IS='\\$HOME'\" /var/cache/slurmforge/slurm-build/source/config.log",
    );
    assert_eq!(lab.sh("g1", "ps -o ni= -C make,configure,sh | sort -n | tail -n 1").trim(), "19");
    // Beside the other scenarios, it takes longer than any one command may.
    while lab.exec("g1", &["systemctl", "is-active", "slurmforge-build"]).code == 0 {
        thread::sleep(Duration::from_secs(3));
    }
    assert_lacks(&lab.forge(arguments).success(), "build Slurm");
}

fn run_mpi_job(lab: &Lab) {
    let build = "DEBIAN_FRONTEND=noninteractive apt-get -qqy --no-install-recommends install \
                 libopenmpi-dev gcc libc6-dev >&2 && printf %s \"$1\" | mpicc -x c - -o /usr/local/bin/ranks";
    for node in ["g1", "g2"] {
        lab.exec(node, &["sh", "-c", build, "sh", include_str!("../../vm/ranks.c")]).success();
    }
    let printed = lab.slurm("srun -w g1,g2 -N 2 --mem=500 --mpi=pmix ranks | sort");
    assert_eq!(printed, "rank 0 on g1: 1\nrank 1 on g2: 1");
}
