use std::cell::RefCell;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

/// Written by ansible-vault, with the password `pw one`.
const RECORDED: &str = "$ANSIBLE_VAULT;1.2;AES256;prod
38653437323066313564313134313664653331323430303632353338326135313536316365346362
6461356463616536383062323033336134386531656233630a323461646166356635373264653938
66393631316336383732353330343437376339396234306365393236373365656330613239336132
6461316332343632320a656236356265613565356639353134653435343131333739373036636434
3662
";

fn typed(password: &str) -> Vault {
    Vault::new(&[PasswordSource::prompt()], &|_| Ok(Secret::new(password))).unwrap()
}

fn never(_: &str) -> Result<Secret> {
    panic!("nothing should be asked")
}

fn refusal(vault: &Vault, text: &str) -> String {
    vault.decrypt(text.as_bytes(), "it").err().unwrap().message.clone()
}

#[test]
fn ansibles_vault_opens_however_it_was_saved() {
    let saved = format!("\u{feff}{}", RECORDED.replace('\n', " \r\n"));
    for text in [RECORDED, &saved] {
        assert!(is_encrypted(text.as_bytes()));
        assert_eq!(typed("pw one").decrypt(text.as_bytes(), "it").unwrap().bytes, b"hi\n");
    }
}

#[test]
fn content_and_label_survive_a_round_trip() {
    let vault = typed("pw one");
    let password = vault.decrypt(RECORDED.as_bytes(), "it").unwrap().password;
    for plain in [&b""[..], &[16; 16], &[0xff; 17]] {
        let text = password.encrypt(plain);
        assert!(text.starts_with("$ANSIBLE_VAULT;1.2;AES256;prod\n"));
        assert_eq!(vault.decrypt(text.as_bytes(), "it").unwrap().bytes, plain);
    }
}

#[test]
fn each_failure_names_its_cause() {
    let vault = typed("pw one");
    assert!(refusal(&Vault::default(), RECORDED).contains("no vault password"));
    assert!(refusal(&typed("pw two"), RECORDED).contains("password is wrong"));
    assert!(refusal(&vault, &RECORDED.replace("3662\n", "3663\n")).contains("altered"));
    assert!(refusal(&vault, &RECORDED[..100]).contains("cut short"));
    assert!(refusal(&vault, &RECORDED.replace("AES256", "AES")).contains("AES256"));
    assert!(
        refusal(&vault, &RECORDED.replace(";prod", "").replace('\n', " ")).contains("`!vault |`")
    );
    assert!(refusal(&vault, "hello").contains("not a vault"));
}

#[test]
fn a_password_file_is_read_even_if_executable_or_saved_on_windows() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pass");
    fs::write(&path, "\u{feff}pw one \r\n").unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    let absent = PasswordSource::file(folder.path().join("absent"));
    let vault = Vault::new(&[absent.clone(), PasswordSource::file(path)], &never).unwrap();
    assert_eq!(vault.decrypt(RECORDED.as_bytes(), "it").unwrap().bytes, b"hi\n");
    assert!(Vault::new(&[absent], &never).unwrap_err().to_string().contains("absent"));
}

#[test]
fn a_password_file_in_utf_16_is_named_as_the_cause() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, b"\xff\xfep\0w\0 \0o\0n\0e\0").unwrap();
    let vault = Vault::new(&[PasswordSource::file(file.path())], &never).unwrap();
    let error = vault.decrypt(RECORDED.as_bytes(), "it").err().unwrap();
    assert!(error.hint.as_ref().unwrap().contains("UTF-16"));
}

#[test]
fn a_new_password_must_be_typed_twice() {
    let answers = RefCell::new(vec!["a", "b"]);
    let ask = |_: &str| Ok(Secret::new(answers.borrow_mut().remove(0)));
    let error = PasswordSource::from_id("prod@prompt").fetch_new(&Vault::default(), &ask);
    assert_eq!(error.unwrap_err().to_string(), "the two passwords differ");
}

#[test]
fn other_encodings_are_named() {
    let read = |bytes: &[u8]| {
        let plain = Plain { bytes: bytes.to_vec(), was_encrypted: false };
        plain.into_source(Path::new("v.yml")).err().unwrap().to_string()
    };
    assert_eq!(read(b"\xff\xfea\0"), "v.yml is UTF-16 or binary, not UTF-8 text");
    assert!(read(b"a: 1\nb: Z\xfcrich").starts_with("v.yml:2:5: v.yml is not UTF-8"));
}
