//! Slurm from a site's own repositories: SchedMD's names by apt, and OpenHPC's by dnf and rpm.

use super::lab::{Lab, assert_has, assert_lacks};
use crate::support::Sandbox;

const HOSTS: &str = "[slurm_controllers]\nctl\n[gpu_nodes]\ng1\n";

const ALL: &str = "slurm_version: 24.11\nenroot_version: 3.5.0\n";

const DEBIAN: &str = "\
slurm_packages: schedmd
slurm_repository:
  url: file:///srv/nowhere
  key: file:///srv/key.asc
  fingerprint: '0000000000000000000000000000000000000000'
";

const RHEL: &str = "\
slurm_packages: openhpc
slurm_repository: {url: 'file:///srv/slurm', key: 'file:///srv/key.asc'}
nvidia_repository: {url: 'file:///srv/nvidia', key: 'file:///srv/key.asc'}
nvidia_driver_version: 570.172.08
nvidia_fabric_manager: true
cuda_version: 12.8
";

#[test]
fn slurm_and_the_driver_come_from_a_sites_repositories_by_apt_and_dnf() {
    let sandbox = Sandbox::new();
    sandbox.write("inventory/hosts", HOSTS);
    let downloads = "enroot_url: file:///srv\npyxis_url: file:///srv\n\
                     download_checksums: file:///srv/SHA256SUMS\n";
    sandbox.write("inventory/group_vars/all.yml", format!("{ALL}{downloads}"));
    sandbox.write("inventory/host_vars/ctl.yml", DEBIAN).write("inventory/host_vars/g1.yml", RHEL);
    let tools = [
        "createrepo-c",
        "dnf",
        "dnf-plugins-core",
        "gnupg",
        "libpmix-dev",
        "rpm",
        "make",
        "binutils",
    ]
    .map(|name| ["--package", name]);
    let lab = Lab::up(&sandbox, "ctl", tools.as_flattened());
    let prepare =
        |host, part| lab.exec(host, &["sh", "-c", include_str!("sources.sh"), "sh", part]);
    prepare("ctl", "debian").success();
    prepare("g1", "rhel").success();

    assert_has(&lab.forge(&["plan"]).exits(1), "cannot read the repository at file:///srv/nowhere");
    lab.edit("host_vars/ctl.yml", "nowhere", "slurm");
    lab.edit("group_vars/all.yml", "24.11", "24.11.5");
    let without_epel = lab.forge(&["plan"]).exits(1);
    assert_has(&without_epel, "g1: no repository has what Slurm needs: libjwt");
    assert_has(&without_epel, "dnf -y install epel-release");
    lab.sh(
        "g1",
        r"printf '[epel]\nbaseurl=file:///srv/epel\ngpgcheck=0\n' >/etc/yum.repos.d/epel.repo",
    );
    let wrong_key = lab.forge(&["plan"]).exits(2);
    assert_has(&wrong_key, "the key that is asked for is not among those found");
    lab.edit("host_vars/ctl.yml", &"0".repeat(40), &lab.sh("ctl", "cat /srv/fingerprint"));

    lab.apply();
    lab.assert_settled();
    lab.sh("ctl", "apt-mark showhold | grep -qx slurm-smd-slurmctld");
    assert_eq!(
        lab.slurm("srun --mem=100 --gres=gpu:2 nvidia-smi --query-gpu=driver_version -i 0"),
        "570.172.08"
    );
    lab.sh("g1", "rpm -q slurm-slurmd-ohpc nvidia-fabric-manager-570.172.08 enroot+caps-3.5.0");
    lab.sh("g1", "grep -q '^excludepkgs=firmware slurm' /etc/dnf/dnf.conf");
    lab.sh("g1", "dnf -qy upgrade && rpm -q nvidia-open-570.172.08 nvidia-modprobe-570.172.08 slurm-ohpc-24.11.5");
    pack_rpms(&lab);
}

/// The build's own script, on a stand-in for the source. `from_source` compiles the real one.
fn pack_rpms(lab: &Lab) {
    const BUILDS: &str = concat!(
        include_str!("../../../src/cluster/remote/scripts/compile.sh"),
        include_str!("../../../src/cluster/remote/scripts/builds.sh")
    );
    let script = |text, words: &str| {
        let words: Vec<_> = words.split(' ').collect();
        lab.exec("g1", &[&["sh", "-c", text, "sh"], &words[..]].concat())
    };
    let build = format!("rocky9-{}/25.05.3", std::env::consts::ARCH);
    let compile = |source: &str| {
        script(include_str!("stand_in_source.sh"), source).success();
        script(BUILDS, &format!("compile {build}"))
    };
    let plugins =
        "accounting_storage_mysql auth_jwt auth_munge job_submit_lua mpi_pmix serializer_json";
    assert_has(&compile(&format!("25.05.2 {plugins}")).exits(1), "holds Slurm 25.05.2");
    assert_has(&compile(&format!("25.05.3 {plugins}")).exits(1), "lacks these plugins: cgroup_v2");
    let before = script(BUILDS, "needs").success();
    assert_has(&before, "lacks munge-devel");
    assert_lacks(&before, "has rocky9");

    compile(&format!("25.05.3 {plugins} cgroup_v2")).success();
    assert_has(&script(BUILDS, "list").success(), &format!("has {build}"));
    assert_eq!(
        lab.sh("g1", "dnf -q --disableexcludes=main repoquery -l slurm-slurmd-25.05.3 | sort"),
        "/usr/lib/systemd/system/slurmd.service\n/usr/sbin/slurmd\n/usr/sbin/slurmstepd"
    );
    lab.sh("g1", &format!("truncate -s 9 /var/lib/slurmforge-packages/{build}/slurm-2*.rpm"));
    assert_lacks(&script(BUILDS, "list").success(), "has rocky9");
}
