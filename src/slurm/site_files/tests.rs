use super::*;
use crate::diagnostic::Source;
use crate::slurm::File;

fn config(files: &[(&str, &str)]) -> Config {
    let mut config = Config::default();
    config.set(File::Slurm, Some("Include /etc/slurm/extra.conf".into()));
    files.iter().for_each(|(name, text)| config.add_site_file(name, (*text).into()));
    config
}

#[test]
fn each_file_takes_what_its_readers_need() {
    let effect = |name, old: &str, new: &str, release| {
        changes(&config(&[(name, old)]), &Parsed::of(config(&[(name, new)])), release)[0].effect
    };
    let (old, new) = (Release::V23_02, Release::V24_11);
    assert_eq!(effect("prolog.d/a", "#!/bin/sh", "#!/bin/bash", new), Effect::Nothing);
    assert_eq!(effect("extra.conf", "", "MinJobAge=9", new), Effect::Reconfigure);
    assert_eq!(effect("plugstack.conf.d/a.conf", "", "#", new), Effect::Reconfigure);
    assert_eq!(effect("oci.conf", "", "#", old), Effect::Restart(Daemons::NODES));
    let namespaces = |new_text| effect("job_container.conf", "BasePath=/a", new_text, new);
    assert_eq!(namespaces("basepath = /a Shared=true # BasePath=/b"), Effect::Reconfigure);
    assert_eq!(namespaces("BasePath=/b"), Effect::EmptyNodes);
}

#[test]
fn a_name_stays_within_slurms_folder() {
    for name in
        ["../passwd", "/etc/passwd", "a//b", "a/", "", "a b", "-r", "gres.conf", "slurm.key"]
    {
        assert!(name_problem(name).is_some(), "{name}");
    }
    assert_eq!(name_problem("prolog.d/10-a_b.sh"), None);
}

#[test]
fn what_would_stop_slurmd_is_found_with_its_line() {
    let found = |name, text: &str| {
        let found = problems(name, &Source::new(name, text));
        found.iter().map(|it| it.place.as_ref().unwrap().line()).collect_vec()
    };
    assert_eq!(found("job_container.conf", "# a=b\nNodeName=a BasePath = /x\nBasPath=/y"), [3]);
    assert_eq!(found("oci.conf", "RunTimeRun=\"crun --root=/run run\"\nRuntime=x"), [2]);
    assert_eq!(found("plugstack.conf", "optional a.so x=1\nrequire b.so\nrequired"), [2, 3]);
    for line in ["#!/bin/bash -eu -o pipefail", "#!/usr/bin/env bash -e", "#! /bin/sh -e -u\r"] {
        assert_eq!(found("prolog", line), [1], "{line}");
    }
    for line in ["#!/bin/bash -eu ", "#!/usr/bin/env -S bash -e -u", "#!/usr/bin/perl -w -T"] {
        assert!(found("prolog", line).is_empty(), "{line}");
    }
    assert_eq!(found("namespace.yaml", "a: [").len(), 1);
}

#[test]
fn paths_are_looked_for_where_they_are_used() {
    let mut files = config(&[
        ("plugstack.conf", "required a.so\noptional /b.so"),
        ("e", "#!/usr/bin/env python3"),
    ]);
    let text = "Prolog=/p/*\nRebootProgram=\"/sbin/shutdown -r now\"\nSlurmdLogFile=/l/%n/log\n\
                JobCompType=jobcomp/filetxt\nJobCompLoc=/c/jobs\nEpilog=/etc/slurm/e\nSrunProlog=/s";
    files.set(File::Slurm, Some(text.into()));
    let paths = named_paths(&Parsed::of(files));
    assert_eq!(
        paths.iter().map(|it| format!("{} {:?} {:?}", it.path, it.need, it.users)).collect_vec(),
        [
            "/p/* Program Nodes",
            "/sbin/shutdown Program Nodes",
            "/c/jobs Log Controllers",
            "/etc/slurm/e Program Nodes",
            "/s UsersProgram Submitters",
            "/usr/bin/python3 Program Nodes",
            "a.so Plugin Submitters"
        ]
    );
    assert!(paths[0].matches("/p/a") && !paths[0].matches("/p/a/b"));
}
