use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::secret::Secret;
use crate::value::Sealed;

#[test]
fn text_from_a_host_is_never_evaluated() {
    let site = Site::new();
    let stdout = "{{ 6 * 7 }}' or '";
    let scope = with_value(&site.scope("ctl01"), "stdout", stdout);
    let scope = overlay(&scope, [("copy".into(), Var::Node(text_node("{{ stdout }}")))]);
    for template in
        ["{{ copy }}", "{{ lookup('vars', 'copy') }}", "{{ lookup('items', '{{ copy }}') }}"]
    {
        assert_eq!(templar().evaluate(&text_node(template), &scope).unwrap(), stdout.into());
    }
    let holds = |condition| templar().condition(&text_node(condition), &scope);
    assert_eq!(holds("'{{ copy }}' == stdout").unwrap(), Some(true));
    assert_eq!(holds("stdout in {{ [copy] }}").unwrap(), Some(true));
    assert!(holds("{{ copy }}").unwrap_err().to_string().contains("would run a value"));
}

#[test]
fn a_file_is_secret_if_it_read_a_secret() {
    let (site, templar) = (Site::new(), templar());
    let sealed = Data::Sealed(Sealed::new(|| Ok(Secret::new("not-a-real-key"))));
    let sealed = Node::new(sealed, text_node("").place().clone());
    let decrypted = yaml::parse(&Source::secret("vault.yml", "{pin: 1}"), &Vault::default());
    let vars =
        [("key", sealed), ("vault", decrypted.unwrap()), ("pin", text_node("{{ vault.pin }}"))];
    let scope = overlay(&site.scope("ctl01"), vars.map(|(name, it)| (name.into(), Var::Node(it))));
    for (template, secret) in [
        ("{{ key | length }}", true),
        ("{{ pin }}", true),
        ("{{ lookup('password', '/dev/null') }}", true),
        ("{{ word if true else key }}", false),
    ] {
        let path = site.write("a.j2", template);
        for _ in 0..2 {
            let rendered = templar.render_file(&path, &FileOptions::default(), &scope).unwrap();
            assert_eq!(rendered.secret, secret, "{template}");
        }
    }
}

#[test]
fn a_password_is_made_once_and_only_for_real() {
    let site = Site::new();
    let path = site.folder.path().join("credentials/db");
    let template =
        text_node(&format!("{{{{ lookup('password', '{} length=12') }}}}", path.display()));
    let password = |templar: &Templar| templar.evaluate(&template, &site.scope("ctl01"));
    let dry = || Templar::new(Vault::default(), Options { dry: true, ..Options::default() });

    assert_eq!(password(&dry()).unwrap(), Value::Unknown);
    assert!(password(&templar().without_effects()).is_err());
    assert!(!path.exists());

    let made = password(&templar()).unwrap();
    assert_eq!(made.to_string().len(), 12);
    assert_eq!(fs::read_to_string(&path).unwrap(), format!("{made}\n"));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(password(&dry()).unwrap(), made);
}

#[test]
fn looking_ahead_runs_no_command() {
    let site = Site::new();
    let path = site.folder.path().join("ran");
    let lookup = format!("{{{{ lookup('pipe', 'touch {}', errors='ignore') }}}}", path.display());
    assert!(templar().without_effects().evaluate(&text_node(&lookup), &empty_scope()).is_err());
    assert!(!path.exists());
}

#[test]
fn a_binary_key_survives_base_64() {
    let key = result_of(r#"result: "{{ '/4BhAA==' | b64decode | b64encode | b64decode }}""#);
    assert_eq!(&*bytes_of(key.unwrap().as_str().unwrap()), b"\xff\x80a\0");
}
