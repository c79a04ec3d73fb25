use serde_json::Value;

use crate::cluster::lab::Lab;
use crate::support::repository;

/// A script that fetches a page from the host's own loopback.
pub fn get(port: &str, path: &str) -> String {
    format!(
        "printf 'GET {path} HTTP/1.0\\r\\n\\r\\n' | socat -t 60 - TCP:127.0.0.1:{port},shut-none"
    )
}

const QUERY: &str = "promtool query instant http://127.0.0.1:9090";

/// One job runs, with one GPU, and another waits.
pub fn sees_every_host(lab: &Lab) {
    for truth in [
        "sum(up{job=\"node\"}) == 3",
        "slurm_controller_up{controller=\"ctl\"} == 1",
        "slurm_node_gpus{node=\"gpu1\"} == 2 and slurm_node_gpus_allocated == 1",
        "slurm_jobs{state=\"pending\"} == 1",
        "slurm_dump_success_timestamp_seconds",
    ] {
        lab.wait_for("ctl", &format!("{QUERY} '{truth}' | grep -q ' => '"));
    }
    let tests = ["sh", "-c", "echo \"$0\" >/tmp/t.yml && promtool test rules /tmp/t.yml"];
    lab.exec("ctl", &[&tests[..], &[include_str!("alert_tests.yml")]].concat()).success();

    let dashboard = std::fs::read(repository("roles/grafana/files/cluster.json")).unwrap();
    let dashboard: Value = serde_json::from_slice(&dashboard).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let targets = panels.flat_map(|panel| panel["targets"].as_array().unwrap());
    let queries = targets.map(|target| format!("{QUERY} '{}'\n", target["expr"].as_str().unwrap()));
    lab.sh("ctl", &queries.collect::<String>());

    lab.wait_for("ctl", &format!("{} | grep -q stand-in", get("3000", "/api/health")));
    let environment = "/proc/$(systemctl show --value -p MainPID grafana-server)/environ";
    lab.sh("ctl", &format!("grep -qzE '^GF_SECURITY_ADMIN_PASSWORD=.{{32}}$' {environment}"));
    lab.sh(
        "ctl",
        "logrotate -f /etc/logrotate.d/slurmctld && test -e /var/log/slurm/slurmctld.log.1",
    );
    lab.wait_for("ctl", "test -e /var/log/slurm/slurmctld.log");
}
