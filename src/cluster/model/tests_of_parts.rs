use super::testing::{assert_refused, cluster, cluster_with};

const KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f";

#[test]
fn keys_are_read_as_they_are_saved_and_a_broken_one_is_not_shown() {
    let keys = |text: &str| cluster(&format!("admin_ssh_keys: \"{text}\"")).map(|it| it.people);
    let saved = keys(&format!("\\uFEFF{KEY}  a\\r\\n# old\\r\\nno-pty {KEY}\\r\\n")).unwrap();
    assert_eq!(saved.admin_keys, [format!("{KEY} a"), format!("no-pty {KEY}")]);
    for broken in [&KEY[..KEY.len() - 4], "-----BEGIN OPENSSH PRIVATE KEY-----", "~/.ssh/id.pub"] {
        let error = keys(broken).unwrap_err();
        let found = Vec::from_iter(crate::diagnostic::Diagnostics::of(&error));
        assert!(
            found[0].message.contains("not a whole SSH public key") && found[0].place.is_none()
        );
    }
}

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
        let mounts = cluster.storage.mounts(member);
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
