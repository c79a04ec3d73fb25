use super::apt_key::{Keyrings, lookup_url};
use super::openpgp::{KeyId, armor};
use super::*;
use crate::modules::packages::rpm::{Rpm, Rpms};
use crate::modules::testing::{decide, plan};

/// A throwaway key, as GnuPG exported it, and the fingerprint that GnuPG gave.
const KEY: &str = "\
-----BEGIN PGP PUBLIC KEY BLOCK-----

mDMEazbWyRYJKwYBBAHaRw8BAQdACYaegPu1qYSyR4Kp8EIVNPbOjFh3fhkeaauj
KZXQdZK0DXRAZXhhbXBsZS5vcmeIkAQTFgoAOBYhBDV08d/vG5tgYkb3/ARTgaKK
UF/0BQJrNtbJAhsDBQsJCAcCBhUKCQgLAgQWAgMBAh4BAheAAAoJEARTgaKKUF/0
HIQBAIallaLbe5eGZ/tvKh43lUxsWwnsDgWMzRMmgG/FulqvAQCWnwJPxtB16pyM
kXdnyDSg8hn2GSA4JYEGiYLv4/fKDg==
=LoYr
-----END PGP PUBLIC KEY BLOCK-----
";
const FINGERPRINT: &str = "3574F1DFEF1B9B606246F7FC045381A28A505FF4";

fn host(is_trusted: bool) -> Observed {
    let keys = if is_trusted { Key::all_in(KEY.as_bytes()).unwrap() } else { Vec::new() };
    let rpm = is_trusted.then(|| Rpm { version: "8a505ff4".into(), ..Rpm::default() });
    Observed::default()
        .with_dir("/etc/apt/trusted.gpg.d", 0o755)
        .with_file("/key", 0o644, KEY.replace('\n', "\r\n"))
        .with(Keyrings(None), vec![("/ring".into(), keys)])
        .with(Rpms("gpg-pubkey".into()), rpm.into_iter().collect())
}

fn outcome(decision: Result<Decision>) -> String {
    let text = decision.map_or_else(|error| error.to_string(), |decision| plan(&decision));
    text.replace(FINGERPRINT, "KEY")
}

#[test]
fn a_key_reads_and_writes_as_in_gnupg() {
    let keys = Key::all_in(KEY.repeat(2).as_bytes()).unwrap();
    assert_eq!(keys.iter().map(Key::fingerprint).collect::<Vec<_>>(), [FINGERPRINT; 2]);
    assert_eq!(armor(&keys[0].packets), KEY);
    assert!(Key::all_in(b"<html>Not found</html>").is_err());
}

#[test]
fn only_the_key_that_is_asked_for_is_trusted() {
    const OTHER: &str = "the key that is asked for is not among those found: [KEY]";
    for (arguments, is_trusted, expected) in [
        ("{file: /key}", false, "+ apt key KEY (/etc/apt/trusted.gpg.d/slurmforge-KEY.gpg)"),
        ("{file: /key}", true, ""),
        ("{id: 8a505ff4, url: 'https://keys.example/a'}", true, ""),
        ("{id: AAAAAAAA, file: /key}", false, OTHER),
        ("{id: 045381A28A505FF4, state: absent}", true, "- apt key KEY (/ring)"),
    ] {
        assert_eq!(outcome(decide::<AptKey>(arguments, host(is_trusted))), expected, "{arguments}");
    }
    for (arguments, is_trusted, expected) in [
        ("{key: /key, fingerprint: 0453 81A2 8A50 5FF4}", false, "+ rpm key KEY"),
        ("{key: /key}", true, ""),
        ("{key: /key, fingerprint: AAAAAAAA}", false, OTHER),
        ("{key: 8A505FF4, state: absent}", true, "- rpm key 8a505ff4"),
    ] {
        assert_eq!(outcome(decide::<RpmKey>(arguments, host(is_trusted))), expected, "{arguments}");
    }
}

#[test]
fn a_key_server_is_asked_over_http() {
    for (server, base) in [
        ("keys.example", "http://keys.example:11371"),
        ("hkp://keys.example:80", "http://keys.example:80"),
        ("hkps://keys.example/", "https://keys.example"),
    ] {
        let url = lookup_url(server, &KeyId("8A505FF4".into()));
        assert_eq!(url, format!("{base}/pks/lookup?op=get&options=mr&search=0x8A505FF4"));
    }
}

#[test]
fn a_key_that_is_cut_short_is_never_another_key() {
    let packets = &Key::all_in(KEY.as_bytes()).unwrap()[0].packets;
    let cuts = (0..=packets.len()).filter_map(|length| Key::all_in(&packets[..length]).ok());
    let found: Vec<_> = cuts.flatten().map(|key| key.fingerprint().to_owned()).collect();
    assert_eq!(found, [FINGERPRINT; 3], "one for the end of each packet");
}
