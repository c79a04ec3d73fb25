use super::*;

const DEBIAN: &[(&str, &str)] = &[
    (sshd::CONFIG, "Include /etc/ssh/sshd_config.d/*.conf\nUsePAM yes\nAuthorizedKeysFile late"),
    ("/etc/ssh/sshd_config.d/a.conf", "Match User x\n AuthorizedKeysFile only_x"),
    ("/etc/ssh/sshd_config.d/b.conf", "authorizedkeysfile=.ssh/keys /site/%u # ours"),
    ("/etc/pam.d/sshd", "@include common-account\n@include common-session"),
    ("/etc/pam.d/common-account", "account sufficient pam_localuser.so"),
    ("/etc/pam.d/common-session", "session required pam_unix.so\nsession optional pam_systemd.so"),
];

const RHEL: &[(&str, &str)] = &[
    (sshd::CONFIG, "UsePAM yes\r\nMatch User backup\r\n  ForceCommand x\r"),
    (
        "/etc/pam.d/sshd",
        "#%PAM-1.0\naccount include password-auth\nsession include password-auth\n\
         -session optional pam_systemd.so",
    ),
    ("/etc/pam.d/password-auth", "-session optional pam_systemd.so"),
];

type Disk = BTreeMap<String, Vec<files::Line>>;

fn disk(files: &[(&str, &str)]) -> Disk {
    let lines = |text: &str| text.split('\n').map(Into::into).collect();
    files.iter().map(|(path, text)| (path.to_string(), lines(text))).collect()
}

/// Returns how many files changed.
fn apply(rules: &LoginRules, disk: &mut Disk) -> Result<usize> {
    let mut output = b"deploy\ndeploy staff\nsettled\n".to_vec();
    output.extend(disk.iter().flat_map(|(path, lines)| files::joined(lines, &format!("{path}\0"))));
    let edits = rules.edits(&Look::parse(&output).unwrap())?;
    for edit in &edits {
        match &edit.after {
            Some(lines) => disk.insert(edit.path.clone(), lines.clone()),
            None => disk.remove(&edit.path),
        };
    }
    Ok(edits.len())
}

fn text(disk: &Disk, path: &str) -> String {
    String::from_utf8_lossy(&files::joined(&disk[path], "")).into()
}

fn everything() -> LoginRules {
    LoginRules {
        keys: [("ann".into(), vec!["ssh-ed25519 AAAA".into()])].into(),
        locked: vec!["bo".into()],
        sources: vec!["192.0.2.0/24".into(), "::1".into()],
        adopt: true,
        admin_groups: vec!["sudo".into()],
        ..LoginRules::default()
    }
}

#[test]
fn the_sites_key_files_stay_and_whoever_applies_is_an_admin() {
    let mut disk = disk(DEBIAN);
    apply(&everything(), &mut disk).unwrap();
    insta::assert_snapshot!(text(&disk, sshd::CONFIG) + &text(&disk, "/etc/pam.d/sshd"), @r"
    Include /etc/ssh/sshd_config.d/*.conf
    UsePAM yes
    AuthorizedKeysFile late
    # BEGIN slurmforge: who may log in
    Match Address *,!192.0.2.0/24,!::1
      DenyUsers *
    Match User bo
      DenyUsers *
    Match all
      AuthorizedKeysFile /etc/ssh/slurmforge/keys/%u .ssh/keys /site/%u
      KbdInteractiveAuthentication no
    # END slurmforge: who may log in
    # BEGIN slurmforge: who may log in
    account [success=2 default=ignore] pam_succeed_if.so quiet user in deploy:root
    account [success=1 default=ignore] pam_succeed_if.so quiet user ingroup sudo
    account required pam_slurm_adopt.so action_adopt_failure=deny action_generic_failure=deny
    # END slurmforge: who may log in
    @include common-account
    @include slurmforge-common-session
    ");
}

#[test]
fn rules_settle_at_once_and_leave_no_trace_when_they_are_switched_off() {
    for files in [DEBIAN, RHEL] {
        let mut disk = disk(files);
        disk.get_mut(sshd::CONFIG).unwrap().insert(0, b"# caf\xe9".into());
        let original = disk.clone();
        assert_eq!(apply(&everything(), &mut disk).unwrap(), 4);
        assert_eq!(apply(&everything(), &mut disk).unwrap(), 0);
        let own = disk.iter().filter(|(path, _)| path.contains("pam.d/s"));
        let mut words = own.flat_map(|(_, lines)| lines).flat_map(|line| files::words(line));
        assert!(!words.contains("pam_systemd.so"));
        apply(&LoginRules::default(), &mut disk).unwrap();
        assert_eq!(disk, original);
    }
}

#[test]
fn what_the_site_set_up_itself_is_refused_and_not_overridden() {
    let rules = LoginRules { sssd: Some("[sssd]".into()), ..everything() };
    for (path, content, complaint) in [
        (SSSD, "[sssd]", "is the site's own"),
        (sshd::CONFIG, "UsePAM yes\nAuthorizedKeysCommand /opt/keys", "from `/opt/keys`"),
        (sshd::CONFIG, "UsePAM no", "needs `UsePAM yes`"),
    ] {
        let mut disk = disk(&[DEBIAN, &[(path, content)]].concat());
        let error = apply(&rules, &mut disk).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}
