use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, process};

use super::*;

fn stand_in(folder: &Path, program: &str, script: &str) {
    fs::write(folder.join(program), format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(folder.join(program), PermissionsExt::from_mode(0o755)).unwrap();
}

/// With stand-ins for the database's programs, which log their arguments to `calls`.
fn run(folder: &Path, script: &str, arguments: &[&str]) -> (Option<i32>, String) {
    for program in ["mariadb", "mariadb-dump"] {
        stand_in(folder, program, r#"echo "$@" >>"${0%/*}/calls""#);
    }
    let path = format!("{}:/usr/bin:/bin", folder.display());
    let mut shell = process::Command::new("sh");
    let output =
        shell.env("PATH", path).args(["-c", script, "sh"]).args(arguments).output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&output.stderr).into())
}

#[test]
fn each_script_has_its_actions_and_fails_on_another() {
    fn words<T: VariantArray + Copy + Into<&'static str>>() -> Vec<&'static str> {
        T::VARIANTS.iter().map(|&action| action.into()).collect()
    }
    let folder = tempfile::tempdir().unwrap();
    for (script, actions) in [
        (DAEMON, words::<Action>()),
        (DATABASE, words::<DatabaseAction>()),
        (DUMP, words::<DumpAction>()),
        (STATE, words::<StateAction>()),
        (STATE_FILE, words::<StateFileAction>()),
        (PACKAGES, words::<PackagesAction>()),
        (JOBS, words::<JobsAction>()),
        (SYSTEM, words::<SystemAction>()),
        (BUILDS, words::<BuildsAction>()),
        (RESERVE, words::<ReserveAction>()),
        (CONNECTIONS, words::<ConnectionsAction>()),
        (KEY, words::<KeyAction>()),
    ] {
        let arms = script.split_once("\ncase $action in").unwrap().1.lines();
        let arms: Vec<_> = arms
            .filter_map(|it| it.split_once(')'))
            .flat_map(|it| it.0.trim().split(" | "))
            .collect();
        assert_eq!(actions.iter().find(|action| !arms.contains(action)), None);
        assert_eq!(
            run(folder.path(), script, &["restor"; 5]),
            (Some(2), "unknown action: restor\n".into())
        );
    }
}

#[test]
fn no_database_is_dropped_for_a_dump_that_is_not_proven() {
    let whole = "CREATE TABLE t (n INT);\n-- Dump completed on 2027-01-01\n";
    for (dump, checksum, expected) in [
        (None, None, "is missing"),
        (Some(""), None, "is cut short"),
        (Some(&whole[..20]), None, "is cut short"),
        (Some(whole), None, "has not been restored on trial"),
        (Some(whole), Some("0  -\n"), "has changed since it was made"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        for (name, text) in
            [("database.sql", dump), ("database.sql.sha256", checksum), ("records", Some(""))]
        {
            text.into_iter().for_each(|text| fs::write(folder.join(name), text).unwrap());
        }
        let (code, said) =
            run(folder, DATABASE, &["restore", "db", folder.to_str().unwrap(), "lab"]);
        assert!(code == Some(1) && said.contains(expected), "{said}");
        assert!(!folder.join("calls").exists());
    }
}

#[test]
fn a_controller_that_has_missed_its_signal_is_told_again() {
    let systemctl = r#"case $* in
        "show -p ActiveState slurmctld") echo ActiveState=deactivating ;;
        "stop slurmctld" | "restart slurmctld" | disable*) timeout 20 sh -c 'until [ -e "$0" ]; do sleep 0.1; done' "$0.told" ;;
        kill*) touch "$0.told" ;;
    esac"#;
    let scontrol = r#"echo "Slurmctld(backup) at $(uname -n | cut -d . -f 1) is UP""#;
    for action in ["stop", "restart-standby", "retire"] {
        let folder = tempfile::tempdir().unwrap();
        stand_in(folder.path(), "systemctl", systemctl);
        stand_in(folder.path(), "scontrol", scontrol);
        assert_eq!(run(folder.path(), DAEMON, &["slurmctld", "", action, "60"]).0, Some(0));
    }
}
