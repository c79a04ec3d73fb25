use super::{ALL, refusal, with_lines};
use crate::cluster::lab::{Lab, assert_has};

const LUA: &str = "\
function slurm_job_submit(job) job.comment = 'one' return slurm.SUCCESS end
function slurm_job_modify() return slurm.SUCCESS end
";

const FILES: &str = "  JobSubmitPlugins: lua
  Prolog: /etc/slurm/prolog.d/*
slurm_files:
  job_submit.lua: job_submit.lua
  prolog.d/note: note.sh.j2
  mpi.conf: { content: PMIxTimeout=600 }";

fn comment(lab: &Lab) -> String {
    let job = lab.submit("--hold", "true");
    lab.slurm(&format!("squeue -h -j {job} -o %k; scancel {job}"))
}

pub fn come_and_go(lab: &Lab) {
    let write = |name: &str, text: &str| {
        lab.sandbox.write(&format!("inventory/slurm_files/{name}"), text);
    };
    write("job_submit.lua", &LUA.replace("end\n", "\n"));
    write("note.sh.j2", "\u{feff}#!/bin/sh\r\necho {{ 6 * 7 }} >/run/noted\r\n");
    let refused = refusal(lab, FILES);
    assert_has(&refused, "job_submit.lua:2: 'end' expected");
    assert_has(&refused, "inventory/group_vars/all.yml:");

    write("job_submit.lua", LUA);
    with_lines(lab, FILES, || {
        lab.apply();
        assert_eq!(comment(lab), "one");
        assert_eq!(lab.slurm("srun -w g2 --mem=100 cat /run/noted"), "42");
        lab.sh("g2", "test ! -e /etc/slurm/job_submit.lua");

        write("job_submit.lua", &LUA.replace("one", "two"));
        lab.apply();
        assert_eq!(comment(lab), "two");
        lab.as_checked(&["rollback"]);
        assert_eq!(comment(lab), "one");

        write("note.sh.j2", "#!/bin/sh\nif true; then\n");
        assert_has(&lab.forge(&["apply"]).exits(1), "/etc/slurm/prolog.d/note");
        lab.edit(ALL, "  prolog.d/note: note.sh.j2\n", "");
        assert_has(&lab.forge(&["apply"]).exits(1), "Prolog needs programs");
    });
    lab.apply();
    lab.sh(
        "ctl2",
        "cd /etc/slurm; test ! -e job_submit.lua -a ! -e prolog.d/note -a ! -e mpi.conf",
    );
}

pub fn a_broken_script_of_a_site_role_is_never_loaded(lab: &Lab) {
    let role = |name: &str, text: &str| {
        let task = format!("- copy: {{ dest: /etc/slurm/{name}, content: {text:?} }}\n");
        lab.sandbox.write("roles/own/tasks/main.yml", task);
    };
    let pid = |host, unit| lab.sh(host, &format!("systemctl show -P MainPID {unit}"));
    with_lines(lab, "  JobSubmitPlugins: lua\nsite_roles: own", || {
        role("job_submit.lua", LUA);
        assert_has(&lab.forge(&["plan"]).success(), "unless its site roles mend that");
        lab.apply();

        let before = pid("ctl1", "slurmctld");
        role("job_submit.lua", "function (");
        assert_has(&lab.forge(&["apply"]).exits(1), "in a rehearsal, Slurm fails");
        assert_has(&lab.forge(&["plan"]).exits(1), "job_submit.lua:1");
        assert_has(&lab.forge(&["status"]).exits(1), "would not survive a restart");
        assert_eq!(pid("ctl1", "slurmctld"), before);
        role("job_submit.lua", LUA);
        lab.apply();

        let before = pid("g1", "slurmd");
        role("job_container.conf", "BasePath=/var/tmp\n");
        lab.apply();
        assert_ne!(pid("g1", "slurmd"), before);

        role("plugstack.conf", "required /opt/absent.so\n");
        assert_has(&lab.forge(&["apply"]).exits(1), "needs a plugin at /opt/absent.so");
        role("plugstack.conf", "");
        lab.apply();
    });
    lab.apply();
}

pub fn what_a_setting_names_must_be_there(lab: &Lab) {
    lab.sh("g1", "install -m 755 /bin/true /opt/prolog");
    assert_has(&refusal(lab, "  Prolog: /opt/prolog"), "g2: Prolog needs a program at /opt/prolog");
    lab.sh("g2", "install -m 700 /bin/true /opt/prolog");
    assert_has(&refusal(lab, "  TaskProlog: /opt/prolog"), "g2: TaskProlog needs a program");
    let python =
        "  Epilog: /etc/slurm/e\nslurm_files: { e: { content: '#!/usr/bin/env python3' } }";
    assert_has(&refusal(lab, python), "e needs a program at /usr/bin/python3");
    let completion =
        "  JobCompType: jobcomp/lua\nslurm_files: { jobcomp.lua: { content: function ( } }";
    assert_has(&refusal(lab, completion), "jobcomp.lua:");
    let plugin = "slurm_files: { plugstack.conf: { content: required absent.so } }";
    assert_has(&refusal(lab, plugin), "plugstack.conf needs a plugin at absent.so");
    let library = lab.sh("g1", "ls /usr/lib/*/libz.so.1");
    assert_has(&refusal(lab, &plugin.replace("absent.so", &library)), "needs a plugin at /usr/lib");
    let log = "  JobCompType: jobcomp/filetxt\n  JobCompLoc: /var/log/jobs";
    assert_has(&refusal(lab, log), "JobCompLoc needs a file at /var/log/jobs");
    assert_has(&refusal(lab, "  MaxJobCount: 1"), "`MaxJobCount=1` has no room");
}
