use super::gpu_health::{has_dcgm, is_watched};
use super::nvidia::cuda;
use super::storage;
use super::testing::{assert_refused, cluster, cluster_with};

#[test]
fn mistakes_about_people_are_refused() {
    let ldap = "cluster_ldap: { uri: 'ldaps://l', base: dc=x";
    assert_refused(
        "",
        &[
            ("cluster_users: {a: {uid: 7}}\ncluster_groups: {g: {gid: 7}}", "id of the group a"),
            ("cluster_groups: { g: }", "needs `gid`"),
            ("login_ssh_sources: [192.0.2.7/24]", "not the start of a /24"),
            ("login_ssh_sources: ['*']", "must be an address"),
            ("admin_users: ['a b']", "a name of letters"),
            ("pam_slurm_adopt: true\nslurm_config: { PrologFlags: Alloc }", "needs `Contain`"),
            (&format!("{ldap}, bind_dn: cn=r }}"), "needs `cluster_ldap_password`"),
            (&format!("{ldap}, sssd: {{ a: \"1\\n[x]\" }} }}"), "one line"),
            ("cluster_ldap: { uri: l, base: dc=x }", "such as `ldaps://"),
        ],
    );
}

#[test]
fn mistakes_about_accounts_are_refused() {
    assert_refused(
        "",
        &[
            ("slurm_qos: { a: { MaxWall: '24:00' } }", "as minutes and seconds"),
            ("slurm_qos: { a: { MaxGPUs: 4 } }", "`MaxGPUs` cannot be set"),
            ("slurm_qos: { a: { GrpTRES: gpu } }", "a list of resources"),
            ("slurm_qos: { a: { Preempt: b } }", "`slurm_qos` has no `b`"),
            ("slurm_qos: {}\nslurm_partitions: { p: { hosts: all, QOS: b } }", "has no `b`"),
            ("slurm_accounts: { Lab: }", "cannot be the name of an account"),
            ("slurm_accounts: { a: { parent: b } }", "is not in `slurm_accounts`"),
            ("slurm_accounts: { a: { parent: b }, b: { parent: a } }", "in a circle"),
            ("slurm_accounts: { a: { users: ['x,y'] } }", "a name of letters"),
            ("slurm_accounts: {}\ncluster_users: { u: { uid: 9, account: b } }", "has no `b`"),
        ],
    );
}

#[test]
fn mistakes_about_storage_the_fabric_and_monitoring_are_refused() {
    assert_refused(
        "[nfs_servers]\nnfs\n",
        &[
            ("shared_folders: { data: }", "is not an absolute path"),
            ("shared_folders: { '/': }", "is not an absolute path"),
            ("shared_folders: { /a: , /a/: }", "shared twice"),
            ("shared_folders: { /a: { server: nas } }", "is not in `nfs_servers`"),
            ("shared_folders: { /a: { source: nas } }", "as in fstab"),
            ("shared_folders: { /a: { source: 'nas:/a', path: /b } }", "cannot go with `source`"),
            ("shared_folders: { /a: { options: 'ro 0 0' } }", "mount options"),
            ("shared_folders: { /a: { hosts: nodes } }", "neither a host nor a group"),
            ("slurm_db_dumps: { copy_to: ctl }", "another host"),
            ("ib_switch: l1\nib_switches: { s: l2 }", "which no node is on"),
            ("ib_switches: { a: b, b: a }", "below itself"),
            ("prometheus_retention: 30", "such as `30d`"),
        ],
    );
}

#[test]
fn a_server_binds_what_the_others_mount() {
    let variables = "shared_folders: { /home: { path: /tank/home }, /data: { hosts: all } }";
    let cluster = cluster_with("[nfs_servers]\nctl\n", variables).unwrap();
    let mounts = |host: &str| {
        let member = cluster.members.iter().find(|it| *it.host == *host).unwrap();
        let mounts = storage::mounts(&cluster, member);
        mounts.map(|it| format!("{} {} {}", it.source, it.share.path, it.kind)).collect::<Vec<_>>()
    };
    assert_eq!(mounts("c1"), ["ctl:/data /data nfs", "ctl:/tank/home /home nfs"]);
    assert_eq!(
        mounts("ctl"),
        ["/tank/home /home none", "/srv/slurm-state/cluster /var/spool/slurmctld none"]
    );
}

#[test]
fn a_database_under_its_hosts_own_name_is_local() {
    let cluster = cluster("").unwrap();
    let is_local = |address| cluster.dbd().unwrap().finds_itself_at(address);
    assert!(["localhost", "127.0.0.1", "::1", "ctl", "ctl.lab"].into_iter().all(is_local));
    assert!(!["db", "192.0.2.1", "ctl2"].into_iter().any(is_local));
}

#[test]
fn a_driver_brings_dcgm_and_the_check_to_gpu_nodes_only() {
    let variables = "nvidia_driver_version: 550.90\ncuda_version: 12.10";
    let cluster = cluster_with("[gpu_nodes]\ng1 gpus_per_node=2\n", variables).unwrap();
    let [g1, c1, login] = ["g1", "c1", "login"].map(|it| cluster.member(&it.into()).unwrap());
    assert_eq!(g1.software.driver.as_ref().unwrap().value.to_string(), "550.90");
    assert!(has_dcgm(g1) && is_watched(g1) == Some(true));
    assert_eq!(cuda(login).unwrap().to_string(), "12.10");
    assert!(c1.software.driver.is_none() && cuda(c1).is_none() && !has_dcgm(login));
}

#[test]
fn mistakes_about_software_are_refused() {
    let key = "key: 'https://example.org/key'";
    assert_refused(
        "[gpu_nodes]\nlogin gpus_per_node=2\n",
        &[
            ("nvidia_driver_version: latest", "must be a version"),
            ("cuda_version: 12", "must be a version"),
            ("pyxis_version: v0.20.0", "must be a version"),
            ("nvidia_kernel_modules: closed", "`open` or `proprietary`"),
            ("mig_layout: [3g.40gb, big]", "a MIG profile"),
            ("mig_layout: [4g.40gb, 4g.40gb]", "8 of a GPU's 7"),
            ("mig_layout: {2: [7g.80gb]}", "no GPU 2"),
            ("mig_layout: {0-1: [7g.80gb], 1: []}", "twice"),
            ("slurm_packages: epel", "must be `distribution`"),
            ("slurm_repository: {url: 'https://example.org'}", "needs `key`"),
            (&format!("slurm_repository: {{url: 'ftp://example.org', {key}}}"), "must be a URL"),
            (&format!("slurm_repository: {{url: 'file:///a', suite: noble, {key}}}"), "both"),
            ("nvidia_repository: {url: 'file:///a', key: 'http://example.org'}", "plain HTTP"),
            ("enroot_version: 3.5.0\ndownload_checksums: {a.deb: abc}", "64 hexadecimal"),
            ("enroot_version: 3.5.0\nenroot_config: {PATH: /bin}", "not a setting"),
        ],
    );
}
