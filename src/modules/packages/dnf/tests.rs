use super::*;
use crate::modules::testing::{commands, decide_on, parse, plan};

const INSTALLED: &str =
    "slurm 0 24.11.5 1.el9 x86_64\ncuda 0 12.6 1 x86_64\nvim-enhanced 2 9 1 x86_64";

const TABLE: &str = "\
================================================================================
 Package          Arch       Version           Repository                  Size
================================================================================
Installing:
 a-package-with-a-name-that-is-too-long-for-its-column
                  noarch     1:2.0-1           test                       6.1 k
     replacing  old.noarch 1-1
Downgrading:
 slurm            x86_64     23.11.1-1.el9     test                       6.1 k
Installing Groups:
 Development Tools and More

Transaction Summary
";

fn decide(arguments: &str, trial: Option<&str>, mode: Mode) -> Decision {
    let module = parse::<Dnf>(arguments).unwrap();
    let installed = INSTALLED.lines().filter_map(Rpm::parse).collect_vec();
    let mut host = Observed::default();
    host.task.mode = mode;
    host.task.outputs.extend(trial.map(|table| (TRIALS[0], Output::new(1, table))));
    for spec in module.specs() {
        let fact = Rpms(spec.into());
        let providers = Output::new(0, if spec == "vim" { INSTALLED } else { "no package" });
        host = host
            .with(module.providers(spec), providers.into())
            .with(fact.clone(), fact.select(&installed));
    }
    decide_on(&module, host).unwrap()
}

fn asked(decision: &Decision) -> String {
    commands(decision)
        .split(' ')
        .filter(|word| !word.contains("--setopt"))
        .join(" ")
        .replace("(script) ", "")
}

#[test]
fn dnf_runs_only_for_what_rpm_does_not_have() {
    for (arguments, expected) in [
        (
            "{name: [slurm, slurm.x86_64, slurm-24.11*, 'slurm-0:24.11.5-1.el9', slurm>=24.9, vim]}",
            "",
        ),
        ("{name: 'slurm, munge', enablerepo: epel}", "--enablerepo=epel -y install munge"),
        ("{name: slurm>25, allow_downgrade: yes}", "-y install 'slurm > 25'"),
        ("{name: cuda-12-4}", "--assumeno install cuda-12-4"),
        ("{name: 'slurm*'}", "-y install 'slurm*'"),
        ("{name: [slurm, munge], state: latest, update_only: yes}", "-y upgrade slurm"),
        ("{name: [slurm, munge, cuda-1], state: removed}", "-y remove slurm"),
    ] {
        assert_eq!(asked(&decide(arguments, None, Mode::Apply)), expected, "{arguments}");
    }
}

#[test]
fn a_newer_version_stays_unless_a_downgrade_is_allowed() {
    let decision = decide("{name: [slurm-23.11*, cuda-12-4]}", Some(TABLE), Mode::Apply);
    assert_eq!(asked(&decision), "-y install cuda-12-4");
    assert_eq!(
        plan(&decide("{name: slurm-23.11*, allow_downgrade: yes}", Some(TABLE), Mode::Check)),
        "+ package a-package-with-a-name-that-is-too-long-for-its-column (1:2.0-1)\n\
         ~ package slurm (23.11.1-1.el9)"
    );
}

#[test]
fn a_plan_shows_a_downgrade_that_undoes_a_pending_upgrade() {
    let module = parse::<Dnf>("{name: slurm-24.11.5, allow_downgrade: yes}").unwrap();
    let slurm = |version| Vec::from_iter(Rpm::parse(&format!("slurm 0 {version} 1.el9 x86_64")));
    let mut host = Observed::default()
        .with(Rpms("slurm-24.11.5".into()), slurm("24.11.5"))
        .with(module.providers("slurm-24.11.5"), Output::new(1, "no package").into())
        .after(Effect::becomes(Rpms("slurm".into()), slurm("25.05.1")))
        .after(Effect::unforeseeable());
    host.task.mode = Mode::Plan;
    host.task.outputs.insert(TRIALS[0], Output::new(0, "Nothing to do."));
    assert_eq!(plan(&decide_on(&module, host).unwrap()), "~ package slurm-24.11.5");
}

#[test]
fn a_failure_shows_no_password_of_a_repository() {
    let stderr = "No keys.\nProblem repository: [site]\nbaseurl: x\npassword: hush\n".into();
    let output = Output { stderr, ..Output::new(1, "") };
    assert_eq!(complaint(&output), "No keys.\nProblem repository: [site]");
}
