//! `status --test` and `--bundle`, on the sample of the large example that `example` has built.

use super::lab::{Lab, assert_has, assert_lacks};

/// Stands in for nccl-tests' program, with the lines that are read of its output.
const ALL_REDUCE: &str = r##"cat >/usr/local/bin/all_reduce_perf <<'END'
#!/bin/sh
[ "$SLURM_NNODES $SLURM_GPUS_ON_NODE $*" = "2 8 -b 1G -e 1G -g 8" ] || exit 9
[ "$SLURM_PROCID" = 0 ] || exit 0
seq -f '#  Rank %2g Group  0 Pid 7 on a-node device 0' 0 15
echo '# Avg bus bandwidth    : 47.31 '
END
chmod +x /usr/local/bin/all_reduce_perf"##;

const H100S: [&str; 2] = ["gpu-h100-001", "gpu-h100-002"];

pub fn tests_run_and_tell_busy_from_broken(lab: &Lab) {
    for node in H100S {
        lab.sh(node, ALL_REDUCE);
    }
    let job = lab.start_job("-p a100 -N2 --exclusive");
    let run = lab.forge(&["status", "--test"]).success();
    assert_has(&run, "busy    partition a100: ");
    assert_has(&run, "passed  partition h100: ran on gpu-h100-001 as nobody, with a GPU");
    assert_has(&run, "skipped NCCL gpu:a100:8: no two nodes have all_reduce_perf");
    assert_has(&run, "passed  NCCL gpu:h100:8: 47.3 GB/s");
    assert_eq!(lab.slurm("squeue -h -o %i"), job);
    lab.assert_runs(&job);

    let broken = "printf '#!/bin/sh\\necho No devices were found; exit 6' >/usr/bin/nvidia-smi";
    lab.sh(H100S[1], &format!("{broken}; chmod +x /usr/bin/nvidia-smi"));
    let run = lab.forge(&["status", "--test", "--limit", H100S[1]]).exits(1);
    assert_has(&run, "failed  partition h100: as nobody: No devices were found");
    assert_lacks(&run, "partition a100");
}

pub fn a_sick_cluster_gives_a_bundle_without_secrets(lab: &Lab) {
    let key = lab.sh("slurmctl01", "base64 -w0 /etc/munge/munge.key");
    let password = lab.sh("slurmdb01", "sed -n 's/^StoragePass=//p' /etc/slurm/slurmdbd.conf");
    let (signing_key, bind) = ("the-key-that-signs-tokens", "open-sesame");
    let token = "eyJhbGciOiJIUzI1NiJ9.eyJzdW4iOiJhIn0.c2lnbmF0dXJl";
    lab.sh("slurmctl01", &format!("printf {signing_key} >/var/spool/slurmctld/jwt_hs256.key"));
    let sssd = "mkdir -p /etc/sssd; cat >/etc/sssd/sssd.conf";
    lab.sh("login01", &format!("echo 'ldap_default_authtok = {bind}' | {{ {sssd}; }}"));
    let secrets = [&key, &password, signing_key, bind, token];
    let log = "/var/log/slurm/slurmd.log";
    lab.sh(H100S[0], &format!("seq 200000 >>{log}; echo leaked {} >>{log}", secrets.join(" ")));
    lab.sh("slurmdb01", "systemctl stop slurmdbd");
    lab.stop(H100S[1]);

    let run = lab.forge(&["status", "--bundle", "out.tar.gz"]).success();
    assert_has(&run, "not in the bundle: gpu-h100-002");
    let unpack = |members: &str| {
        let mut tar = lab.sandbox.program("tar");
        lab.sandbox.finish(tar.args(["-xzOf", "out.tar.gz", "--wildcards", members])).success()
    };
    let everything = unpack("*").stdout;
    for secret in secrets {
        assert!(!everything.contains(secret), "{secret}");
    }
    let of_node = unpack(&format!("*/hosts/gpu-h100-001{log}")).stdout;
    assert!(of_node.len() < 600_000 && of_node.contains("\nleaked ******** ********"));
    assert_has(&unpack("*/slurmdbd.conf"), "StoragePass=********");
    assert_has(&unpack("*/slurm/nodes.txt"), "NodeName=gpu-h100-002");
    assert_has(&unpack("*/status.txt"), "slurmdbd is stopped");
    assert_has(&lab.forge(&["status", "--bundle", "out.tar.gz"]).exits(1), "already exists");
}
