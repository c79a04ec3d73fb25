//! The package and database modules, against real apt, dnf and MariaDB.

use std::process::Stdio;

use crate::support::{Sandbox, repository};
use crate::testbed::Testbed;

const GAMMA: &str = "\
- hosts: all
  gather_facts: false
  tasks:
    - apt: {name: sf-gamma, policy_rc_d: 101}
";

#[test]
fn packages_and_databases_converge_even_after_a_kill() {
    let sandbox = Sandbox::new();
    sandbox.write("hosts", "node\n").write("gamma.yml", GAMMA);
    let tools = ["createrepo-c", "dnf", "dnf-plugins-core", "gnupg", "rpm"];
    let flags: Vec<_> = tools.iter().flat_map(|name| ["--package", name]).collect();
    let testbed = Testbed::up(&sandbox, "hosts", &flags);
    let site = repository("tests/it/packages/site.yml");
    let site = site.to_str().unwrap();
    let run = |verb, playbook| {
        let run = sandbox.run(&[verb, playbook, "-i", "hosts", "--testbed", "-v"]);
        let output = run.success().to_string();
        assert!(!output.contains("secret\\\"") && !output.contains("secret\""), "{output}");
        output
    };
    let sh = |script| testbed.sh("node", script);

    let plan = run("plan", site);
    for line in ["+ package mariadb-server", "+ package libdbi-perl", "+ package sf-alpha"] {
        assert!(plan.contains(line), "{line} is not in {plan}");
    }

    sh("printf '#!/bin/sh\\nexit 0\\n' >/usr/sbin/policy-rc.d; chmod 755 /usr/sbin/policy-rc.d");
    run("apply", site);
    assert_eq!(
        sh("dpkg-query -Wf '${Package} ${Version} ${db:Status-Abbrev}\\n' 'sf-*'"),
        "sf-alpha 1.0-1 hi \nsf-beta 1.0-1 ii"
    );
    assert_eq!(sh("cat /srv/policy-alpha /srv/policy-beta"), "101\n0");
    assert_eq!(sh("rpm -qa 'sf-*' | sort"), "sf-alpha-1.0-1.noarch\nsf-beta-2.0-1.noarch");
    let again = run("apply", site);
    assert!(again.contains("changed=0"), "{again}");

    // The power fails while a package's script runs.
    sh("touch /srv/hang");
    let mut apply = sandbox.command(&["apply", "gamma.yml", "-i", "hosts", "--testbed"]);
    let mut apply = apply.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    testbed.wait_for("node", "test -e /srv/hanging");
    testbed.stop("node");
    apply.kill().unwrap();
    apply.wait().unwrap();
    testbed.run("up", &[]).success();
    sh("/usr/sbin/policy-rc.d slurmd start");

    assert!(run("apply", "gamma.yml").contains("changed=1"));
    assert_eq!(
        sh("dpkg --audit; cat /srv/policy-gamma /usr/sbin/policy-rc.d*"),
        "101\n#!/bin/sh\nexit 0"
    );
}
