//! `slurmforge vault`. Stand-in editors are shell scripts.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::cli::Terminal;
use crate::support::{Run, Sandbox, repository};

const PLAIN: &str = "token: first-secret\n";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("pass", "old-password\n").write("new", "new-password\n");
    sandbox.write("vars/a.yml", PLAIN).write("vars/b.yml", PLAIN);
    fs::create_dir(sandbox.path("tmp")).unwrap();
    sandbox
}

fn vault(sandbox: &Sandbox, arguments: &str) -> Run {
    let mut command = sandbox.command(&["vault"]);
    command
        .args(arguments.split(' '))
        .env("EDITOR", "sh editor")
        .env("TMPDIR", sandbox.path("tmp"));
    sandbox.finish(&mut command)
}

fn view(sandbox: &Sandbox, file: &str) -> String {
    vault(sandbox, &format!("view --vault-id pass {file}")).success().stdout
}

fn names(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path(folder)).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_file_from_ansible_vault_opens() {
    let case = repository("tests/conformance/vault/file-format-1-1");
    let sandbox = Sandbox::new();
    let mut command =
        sandbox.command(&["vault", "view", "--vault-id", "vault-pass", "secrets.yml"]);
    assert!(sandbox.finish(command.current_dir(case)).success().stdout.contains("fake-"));
}

#[test]
fn files_are_encrypted_rekeyed_and_decrypted_in_place() {
    let sandbox = sandbox();
    symlink("vars/a.yml", sandbox.path("link")).unwrap();
    vault(&sandbox, "encrypt --vault-password-file pass link vars/b.yml").success();
    assert!(sandbox.path("link").is_symlink());
    assert!(sandbox.read("vars/a.yml").starts_with("$ANSIBLE_VAULT;1.1;AES256\n"));

    vault(&sandbox, "rekey --vault-id pass --new-vault-id prod@new vars/a.yml").success();
    assert!(sandbox.read("vars/a.yml").starts_with("$ANSIBLE_VAULT;1.2;AES256;prod\n"));
    vault(&sandbox, "view --vault-id pass vars/a.yml").exits(1);

    vault(&sandbox, "decrypt --vault-id pass --vault-id new vars/a.yml vars/b.yml").success();
    for file in ["vars/a.yml", "vars/b.yml"] {
        assert_eq!(sandbox.read(file), PLAIN);
        assert_eq!(sandbox.path(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    assert_eq!(names(&sandbox, "vars"), ["a.yml", "b.yml"]);
}

#[test]
fn one_bad_file_leaves_all_as_they_were() {
    let sandbox = sandbox();
    vault(&sandbox, "encrypt --vault-id pass vars/a.yml absent").exits(1);
    assert_eq!(sandbox.read("vars/a.yml"), PLAIN);

    vault(&sandbox, "encrypt --vault-id pass vars/a.yml").success();
    let before = sandbox.read("vars/a.yml");
    let run = vault(&sandbox, "encrypt --vault-id new vars/b.yml vars/a.yml").exits(1);
    assert!(run.stderr.contains("vars/a.yml is already encrypted"));
    vault(&sandbox, "encrypt --vault-id new vars/b.yml").success();
    for action in ["decrypt", "rekey --new-vault-id new"] {
        let run =
            vault(&sandbox, &format!("{action} --vault-id pass vars/a.yml vars/b.yml")).exits(1);
        assert!(run.stderr.contains("cannot decrypt vars/b.yml"), "{run}");
        assert_eq!(sandbox.read("vars/a.yml"), before);
    }
    assert_eq!(names(&sandbox, "vars"), ["a.yml", "b.yml"]);
}

#[test]
fn several_passwords_need_a_choice() {
    let sandbox = sandbox();
    sandbox
        .write_executable("keys-client.sh", "#!/bin/sh\n[ \"$*\" = '--vault-id b' ] && cat pass");
    let encrypt = "encrypt --vault-id a@new --vault-id b@keys-client.sh vars/a.yml";
    assert!(vault(&sandbox, encrypt).exits(1).stderr.contains("--encrypt-vault-id"));
    vault(&sandbox, &format!("{encrypt} --encrypt-vault-id b --output out")).success();
    assert_eq!([view(&sandbox, "out"), sandbox.read("vars/a.yml")], [PLAIN, PLAIN]);
}

#[test]
fn editing_keeps_the_label_and_leaves_no_plaintext() {
    let sandbox = sandbox();
    sandbox.write("editor", "cp \"$1\" \"$1.swp\"; echo line >> \"$1\"");
    vault(&sandbox, "create --vault-id prod@pass vars/c.yml").success();
    vault(&sandbox, "create --vault-id prod@pass vars/c.yml").exits(1);
    vault(&sandbox, "edit --vault-id new --vault-id pass vars/c.yml").success();
    assert_eq!(view(&sandbox, "vars/c.yml"), "line\nline\n");
    let before = sandbox.read("vars/c.yml");
    assert!(before.starts_with("$ANSIBLE_VAULT;1.2;AES256;prod\n"));

    sandbox.write("editor", "true");
    vault(&sandbox, "edit --vault-id pass vars/c.yml").success();
    assert_eq!(sandbox.read("vars/c.yml"), before);
    assert_eq!(names(&sandbox, "vars"), ["a.yml", "b.yml", "c.yml"]);
    assert!(names(&sandbox, "tmp").is_empty());
}

#[test]
fn an_edit_that_goes_wrong_loses_neither_version() {
    for trouble in [
        "exit 1",
        "echo >> vars/a.yml",
        "kill -HUP $PPID; exec sleep 60",
        "kill -TERM $PPID; exec sleep 60",
    ] {
        let sandbox = sandbox();
        vault(&sandbox, "encrypt --vault-id pass vars/a.yml").success();
        sandbox.write("editor", format!("echo typed > \"$1\"; {trouble}"));
        let run = vault(&sandbox, "edit --vault-id pass vars/a.yml");
        let kept = names(&sandbox, "vars").remove(1);
        assert!(run.code != 0 && run.stderr.contains(&kept), "{trouble}: {run}");
        assert_eq!(view(&sandbox, &format!("vars/a.yml vars/{kept}")), format!("{PLAIN}typed\n"));
        assert!(names(&sandbox, "tmp").is_empty());
    }
}

#[test]
fn encrypted_strings_read_back_as_variables() {
    let sandbox = sandbox();
    let args = "vault encrypt_string --vault-id pass -n one --stdin-name no first -";
    let yaml = sandbox.run_with_input(&args.split(' ').collect::<Vec<_>>(), "é\n").success().stdout;
    assert!(yaml.starts_with("one: !vault |\n          $ANSIBLE_VAULT;1.1;AES256\n"));
    sandbox.write("inventory/hosts", "h").write("inventory/host_vars/h.yml", yaml);
    // They stay encrypted in a listing, which therefore needs no password.
    let listing = sandbox.run(&["inventory", "--host", "h"]).success().stdout;
    let listing: serde_json::Value = serde_json::from_str(&listing).unwrap();
    for (name, text) in [("one", "first"), ("no", "é\n")] {
        sandbox.write("value", listing[name]["__ansible_vault"].as_str().unwrap());
        assert_eq!(view(&sandbox, "value"), text);
    }
}

#[test]
fn an_error_in_an_encrypted_file_does_not_quote_it() {
    for (file, text) in [
        ("inventory/group_vars/all.yml", "a: first-secret\nb: !second-secret"),
        ("inventory/hosts", "[g]\nh a=first-secret second-secret"),
    ] {
        let sandbox = sandbox();
        sandbox.write("inventory/hosts", "h").write(file, text);
        vault(&sandbox, &format!("encrypt --vault-id pass {file}")).success();
        let run = sandbox.run(&["inventory", "--list", "--vault-id", "pass"]).exits(4);
        assert!(
            run.stderr.contains(&format!("{file}:2")) && !run.stderr.contains("-secret"),
            "{run}"
        );
    }
}

#[test]
fn a_new_vault_gets_its_folder() {
    let sandbox = sandbox();
    sandbox.write("editor", "echo 'a: 1' >\"$1\"");
    vault(&sandbox, "create --vault-id pass group_vars/all/vault.yml").success();
    assert_eq!(view(&sandbox, "group_vars/all/vault.yml"), "a: 1\n");
}

#[test]
fn a_new_vaults_folder_does_not_hide_a_file_of_variables() {
    let sandbox = sandbox();
    sandbox.write("editor", "echo 'a: 1' >\"$1\"").write("group_vars/all.yml", "b: 2\n");
    let run = vault(&sandbox, "create --vault-id pass group_vars/all/vault.yml");
    assert!(run.stderr.starts_with("error: group_vars/all.yml would no longer be read"), "{run}");
    assert_eq!(names(&sandbox, "group_vars"), ["all.yml"]);

    // Elsewhere, a folder hides nothing.
    vault(&sandbox, "create --vault-id pass vars/a/vault.yml").success();
}

#[test]
fn a_missing_password_among_several_is_a_plain_warning() {
    let sandbox = sandbox();
    vault(&sandbox, "encrypt --vault-id pass vars/a.yml").success();
    let run = vault(&sandbox, "view --vault-id absent --vault-id pass vars/a.yml").success();
    assert!(run.stderr.starts_with("warning: no vault password: cannot read absent"));
}

#[test]
fn ctrl_d_at_a_password_is_no_answer() {
    let sandbox = sandbox();
    // The prompt shows just before the terminal leaves line mode, which would swallow the key.
    let line = "stty -icanon; $SLURMFORGE vault encrypt vars/a.yml";
    let mut terminal = Terminal::run(&sandbox, line);
    terminal.wait_for("New vault password: ");
    terminal.send("\x04");
    let shown = terminal.finish();
    let last = shown.lines().last().unwrap();
    assert!(last.contains("no answer to \"New vault password\""), "{shown}");
    assert!(!last.contains("password: "), "{shown}");
    assert_eq!(sandbox.read("vars/a.yml"), PLAIN);
}
