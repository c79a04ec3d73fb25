//! The system modules, on a real host.

use crate::support::Sandbox;
use crate::testbed::Testbed;

const PLAYBOOK: &str = r#"
- hosts: all
  gather_facts: false
  tasks:
    - group: { name: hpc, gid: 3000 }
    - user: { name: ann, uid: 2001, groups: [hpc], password: $6$salt$hash, expires: 1900000000 }
    - authorized_key: { user: ann, key: ssh-ed25519 AAAAC3Nz ann@laptop }
    - copy:
        dest: /etc/systemd/system/nap.service
        content: "[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n"
    - systemd: { name: nap, state: started, enabled: true, daemon_reload: true }
    - hostname: { name: gpu01 }
    - mount: { path: /scratch, src: tmpfs, fstype: tmpfs, opts: size=1m, state: mounted }
    - sysctl: { name: vm.swappiness, value: 1, sysctl_file: /etc/sysctl.d/hpc.conf, reload: false }
    - kernel_blacklist: { name: nouveau }
      notify: Reboot
    - pam_limits: { domain: "*", limit_type: "-", limit_item: nofile, value: 1024 }
    - cron: { name: tidy, job: "true", user: ann, cron_file: hpc }
    - meta: flush_handlers
    - wait_for_connection:
    - wait_for: { port: 22, search_regex: OpenSSH }
    - getent: { database: passwd, key: ann }
    - service_facts:
    - assert:
        that:
          - getent_passwd.ann[1] == '2001'
          - ansible_facts.services['nap.service'].status == 'enabled'
  handlers:
    - { name: Reboot, reboot: }
"#;

#[test]
fn system_modules_converge_and_survive_a_reboot() {
    let sandbox = Sandbox::new();
    sandbox.write("hosts", "node\n").write("site.yml", PLAYBOOK);
    let testbed = Testbed::up(&sandbox, "hosts", &[]);
    let run = |verb| sandbox.run(&[verb, "site.yml", "-i", "hosts", "--testbed"]).success();
    let boot_id = || testbed.sh("node", "cat /proc/sys/kernel/random/boot_id");
    let first_boot = boot_id();

    let plan = run("plan");
    assert!(plan.stdout.contains("+ user ann"), "{plan}");
    testbed.exec("node", &["id", "ann"]).exits(1);

    run("apply");
    assert_ne!(boot_id(), first_boot);
    testbed.wait_for("node", "systemctl is-active nap && mountpoint /scratch");
    let state = "id -Gn ann; getent shadow ann | cut -d: -f2,8; cat /etc/hostname
        stat -c '%U %a' ~ann/.ssh ~ann/.ssh/authorized_keys
        cat /etc/sysctl.d/hpc.conf /etc/modprobe.d/blacklist-ansible.conf /etc/cron.d/hpc";
    insta::assert_snapshot!(testbed.sh("node", state), @r"
    ann hpc
    $6$salt$hash:21990
    gpu01
    ann 700
    ann 600
    vm.swappiness=1
    blacklist nouveau
    #Ansible: tidy
    * * * * * ann true
    ");

    let again = run("apply");
    assert!(again.stdout.contains(" changed=0 "), "{again}");
}
