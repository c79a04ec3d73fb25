//! An ordinary Ansible tree, tests/site, builds a cluster in containers. Then it is maintained,
//! and at last taken over.

use crate::support::{Sandbox, repository};
use crate::testbed::Testbed;

/// One node at a time: drain it, wait for its jobs, restart slurmd, and resume it.
const ROLLING: &str = r#"
- hosts: gpu_nodes
  become: true
  serial: 1
  max_fail_percentage: 0
  vars:
    controller: "{{ groups.slurm_controllers | first }}"
  tasks:
    - command: scontrol update nodename={{ inventory_hostname }} state=drain reason=rolling
      delegate_to: "{{ controller }}"
    - name: Let the job end, now that its node drains
      file: {path: /tmp/draining, state: touch}
    - command: squeue --noheader --nodelist {{ inventory_hostname }}
      delegate_to: "{{ controller }}"
      register: jobs
      until: jobs.stdout == ''
      retries: 120
      delay: 1
      changed_when: false
    - systemd: {name: slurmd, state: restarted}
    - shell: sinfo -hNo '%N %T' | grep drain | cut -d' ' -f1 >> /tmp/drained
      delegate_to: "{{ controller }}"
    - command: scontrol update nodename={{ inventory_hostname }} state=resume
      delegate_to: "{{ controller }}"
"#;

const AS_OTHERS: &str = "
- hosts: all
  become: true
  tasks:
    - shell: id -un > /etc/became; echo ${SUDO_USER} >> /etc/became
    - copy: {dest: ~/hello, content: hello}
      become_user: user1
";

const NODES: [&str; 2] = ["gpu-a100-001", "gpu-h100-001"];

#[test]
fn a_site_builds_a_cluster_and_maintains_it() {
    let sandbox = Sandbox::new();
    let site = repository("tests/site/.");
    sandbox.finish(sandbox.program("cp").arg("-R").args([&site, sandbox.root()])).success();
    let testbed = Testbed::up(&sandbox, "inventory", &["--per-group", "1"]);
    let run = |command, playbook| sandbox.run(&[command, playbook, "--testbed"]).success().stdout;

    let plan = run("plan", "site.yml");
    assert!(
        plan.contains("+ package slurmctld") && plan.contains("/etc/slurm/slurm.conf"),
        "{plan}"
    );
    testbed.sh("ctl01", "test ! -e /etc/slurm");

    run("apply", "site.yml");
    let idle = "test \"$(sinfo -hNt idle -o %N | sort -u | wc -l)\" = 2";
    testbed.wait_for("login01", idle);
    let job = "cd /tmp && runuser -u user1 -- srun --gres=gpu:2 printenv SLURM_GPUS_ON_NODE";
    assert_eq!(testbed.sh("login01", job), "2");
    let again = sandbox.run(&["apply", "site.yml", "--testbed", "-vv"]).success();
    assert_eq!(again.stdout.matches(" changed=0 ").count(), testbed.nodes().len(), "{again}");
    // Its facts, its first play, and its second, which comes after a command on another host.
    assert_eq!(again.round_trips(NODES[0]), 3, "{again}");

    roll_past_a_job(&sandbox, &testbed);
    testbed.wait_for("login01", idle);
    apply_through_a_jump_host_with_a_sudo_password(&sandbox, &testbed);
    super::import::take_over(&sandbox, &testbed);
}

fn roll_past_a_job(sandbox: &Sandbox, testbed: &Testbed) {
    let wait = "until [ -e /tmp/draining ]; do sleep 0.2; done; sleep 3";
    let submit = format!("cd /tmp && sbatch --parsable -w {} --wrap '{wait}'", NODES[0]);
    let job = testbed.sh("login01", &submit);
    testbed.wait_for("login01", &format!("squeue -hj {job} -o %T | grep RUNNING"));
    sandbox.write("rolling.yml", ROLLING).run(&["apply", "rolling.yml", "--testbed"]).success();
    assert_eq!(testbed.sh("ctl01", "uniq /tmp/drained"), NODES.join("\n"));
    testbed.wait_for("ctl01", &format!("sacct -nXj {job} -o state | grep COMPLETED"));
}

/// Not with `--testbed`, which would choose the route itself.
fn apply_through_a_jump_host_with_a_sudo_password(sandbox: &Sandbox, testbed: &Testbed) {
    let (node, jump) = (testbed.node(NODES[0]), testbed.node("login01"));
    let password = "otter in water";
    let add_admin = format!("useradd -m -G sudo admin; echo 'admin:{password}' | chpasswd");
    testbed.sh(&node.host, &add_admin);
    let config = testbed.run("ssh-config", &[]).success().stdout;
    sandbox.write("ssh_config", config.replace("$SANDBOX", sandbox.root().to_str().unwrap()));
    let route = "ansible_ssh_common_args='-F ssh_config -J testbed@login01'";
    sandbox.write("behind", format!("{} ansible_user=admin {route}\n", node.host));
    sandbox.write("others.yml", AS_OTHERS);
    let apply = |password: &str| {
        sandbox.write("password.yml", format!("ansible_become_password: {password}"));
        sandbox.run(&["apply", "others.yml", "-i", "behind", "-e", "@password.yml", "-vvv"])
    };

    let refused = apply("not the one");
    assert!(refused.code != 0 && refused.stderr.contains("password"), "{refused}");
    let run = apply(password).success();
    assert!(!run.to_string().contains(password), "{run}");
    let seen = testbed.sh(&node.host, "cat /etc/became; stat -c %U ~user1/hello");
    assert_eq!(seen, "root\nadmin\nuser1");
    let from_jump = format!("Accepted publickey for admin from {} ", jump.address);
    testbed.wait_for(&node.host, &format!("journalctl -u ssh | grep '{from_jump}'"));
}
