use std::fs;
use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;

use super::*;

/// A current folder, with the home folder `home` inside it.
struct Site(TempDir);

impl Site {
    fn with(files: &[(&str, &str)]) -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            fs::create_dir_all(site.path(name).parent().unwrap()).unwrap();
            fs::write(site.path(name), text).unwrap();
        }
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn load(&self, variables: &[(&str, &str)]) -> Result<Config> {
        let home = ("HOME".to_owned(), self.path("home").display().to_string());
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
        Config::load_from(variables.chain([home]).collect(), self.0.path())
    }
}

fn refusal(text: &str) -> String {
    let site = Site::with(&[("ansible.cfg", text)]);
    site.load(&[]).unwrap_err().to_string().replace(site.path("").to_str().unwrap(), "")
}

#[test]
fn only_the_first_file_is_read_and_the_environment_wins() {
    let site = Site::with(&[
        ("named/ansible.cfg", "[defaults]\nforks = 1"),
        ("ansible.cfg", "[defaults]\nforks = 2"),
        ("home/.ansible.cfg", "[defaults]\nforks = 3\nremote_user = admin"),
    ]);
    assert_eq!(site.load(&[("ANSIBLE_CONFIG", "named")]).unwrap().forks, Some(1));
    assert_eq!(site.load(&[("ANSIBLE_FORKS", "9")]).unwrap().forks, Some(9));
    let config = site.load(&[]).unwrap();
    assert_eq!((config.forks, config.remote_user), (Some(2), None));

    fs::set_permissions(site.path(""), fs::Permissions::from_mode(0o777)).unwrap();
    let config = site.load(&[]).unwrap();
    assert_eq!(config.forks, Some(3));
    assert!(config.warnings.to_string().contains("anybody can write"));
}

#[test]
fn paths_are_relative_to_their_file() {
    let text = "[defaults]\ninventory = a, ~/b\nroles_path = roles:${X}/r:$X\n";
    let site = Site::with(&[("etc/my.cfg", text)]);
    let variables =
        [("ANSIBLE_CONFIG", "etc/my.cfg"), ("X", "/x"), ("ANSIBLE_PRIVATE_KEY_FILE", "k")];
    let config = site.load(&variables).unwrap();
    assert_eq!(config.inventory, [site.path("etc/a"), site.path("home/b")]);
    assert_eq!(config.roles_path, [site.path("etc/roles"), "/x/r".into(), "/x".into()]);
    assert_eq!(config.private_key_file, Some("k".into()));
    assert_eq!(config.collections_paths[0], site.path("home/.ansible/collections"));
}

#[test]
fn a_file_reads_as_people_write_it() {
    let text = "\u{feff}[defaults] # main\r\n# c\r\nRemote_User:\t'admin' ; who\r\n\
                gathering=smart\r\nnocows = 1\r\nno_log = No\r\n\
                [privilege_escalation]\r\n  become = Yes\r\n  become_method = sudo\r\n\
                [ssh_connection]\r\nssh_args = -o 'A=b c'\r\n  -o D=e\r\n";
    let config = Site::with(&[("ansible.cfg", text)]).load(&[]).unwrap();
    assert_eq!(config.remote_user.as_deref(), Some("admin"));
    assert_eq!(config.gathering, Gathering::Smart);
    assert_eq!(config.ssh_args, ["-o", "A=b c", "-o", "D=e"]);
    assert!(config.r#become && config.host_key_checking && config.inject_facts_as_vars);
}

#[test]
fn bad_and_unsupported_settings_are_refused_with_their_place() {
    insta::assert_snapshot!(refusal("[defaults]\nforks = 0\nhash_behaviour = merge\nask_pass = x"), @r"
    ansible.cfg:4:1: ask_pass must be true or false, not `x`
    ansible.cfg:2:1: forks must be a whole number in its usual range, not `0`
    ansible.cfg:3:1: hash_behaviour = merge is not supported
    ");
    assert!(refusal("forks = 1").contains("1:1: this setting is in no section"));
    assert!(refusal("[defaults]\na = 1\n b = 2").contains("3:2: this setting is indented"));
    assert!(refusal("[defaults]\na = 1\nA = 2").contains("already made on line 2"));
}

#[test]
fn vault_passwords_come_from_the_file_and_the_flags() {
    let text = "[defaults]\nvault_identity_list = dev@d, prod@prompt\nvault_password_file = p";
    let config = Site::with(&[("ansible.cfg", text)]).load(&[]).unwrap();
    let sources = config.vault_sources(&["x@y".into()], &["p".into()], false);
    assert_eq!(sources, ["dev@d", "prod@prompt", "x@y", "p"].map(PasswordSource::from_id));
}
