use super::get_url::GetUrl;
use super::git::{Git, Wanted};
use super::request::{Client, Request};
use super::response::Response;
use super::uri::Uri;
use super::url::Url;
use crate::host::{Mode, Observed, Output};
use crate::modules::common::Environment;
use crate::modules::testing::{arguments, decide, parse, plan};

fn url(text: &str) -> Url {
    text.to_owned().into()
}

#[test]
fn credentials_are_taken_out_of_a_url() {
    for (given, text, login) in [
        ("https://me:p%40ss@word@host/a@b", "https://host/a@b", Some(("me", "p@ss@word"))),
        ("https://url-test-access-token@host", "https://host", Some(("url-test-access-token", ""))),
        ("https://me@host", "https://me@host", None),
        ("ssh://git@host/r", "ssh://git@host/r", None),
        ("git@host:r.git", "git@host:r.git", None),
    ] {
        let url = url(given);
        let found = url.credentials.as_ref().map(|it| (it.user.as_str(), it.password.expose()));
        assert_eq!((url.text.as_str(), found), (text, login));
    }
}

/// The expected values are from RFC 3986, section 5.4.
#[test]
fn a_redirect_leads_where_the_standard_says() {
    for (location, expected) in [
        ("?y", "http://a/b/c/d;p?y"),
        ("g?y", "http://a/b/c/g?y"),
        ("../g", "http://a/b/g"),
        ("../../../g", "http://a/g"),
        ("./", "http://a/b/c/"),
        ("/./g", "http://a/g"),
        ("#s", "http://a/b/c/d;p?q#s"),
        ("g?y/../x", "http://a/b/c/g?y/../x"),
    ] {
        assert_eq!(url("http://a/b/c/d;p?q").join(location).text, expected);
    }
}

#[test]
fn a_server_names_the_file_but_not_its_folder() {
    for (head, name) in [
        ("", "a.run"),
        ("HTTP/1.1 302 Found\r\nLocation: b.run?x=/y\r\n\r\nHTTP/2 200\r\n", "b.run"),
        ("HTTP/2 200\ncontent-disposition: attachment; filename=\"../../c;d\"; x=y", "c;d"),
        ("HTTP/2 200\nContent-Disposition: attachment; filename=..", "a.run"),
        ("HTTP/2 301\nlocation: //other/\nHTTP/2 200", "index.html"),
    ] {
        let response =
            Response::parse(&url("https://host/x/a.run"), &Output::new(0, head)).unwrap();
        assert_eq!((response.status, response.file_name()), (200, name));
    }
}

#[test]
fn bad_arguments_are_refused() {
    let get = |more| parse::<GetUrl>(&format!("{{url: 'http://h/a', dest: /a, {more}}}")).err();
    for (error, expected) in [
        (get("checksum: abc"), "ALGORITHM:DIGEST"),
        (get("checksum: 'sha256:abc'"), "64 hexadecimal digits"),
        (get("checksum: 'crc:http://h/sums'"), "one of md5"),
        (get(r#"headers: {A: "b\noutput = x"}"#), "line break"),
        (parse::<Uri>("url: host/a").err(), "starts with a scheme"),
        (parse::<Uri>("{url: 'http://h', method: 'GET x'}").err(), "one word"),
        (parse::<Uri>("{url: 'http://h', body: {a: 1}}").err(), "needs a `body_format`"),
        (parse::<Git>("{repo: r, dest: d, version: --help}").err(), "dash"),
    ] {
        let message = format!("{:#}", error.expect(expected));
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_planned_download_does_not_show_its_query() {
    let mut seen = Observed::default().with_dir("/opt", 0o755);
    seen.task.mode = Mode::Plan;
    let decision = decide::<GetUrl>("{url: 'https://h/a?sig=1', dest: /opt, mode: '0755'}", seen);
    assert_eq!(plan(&decision.unwrap()), "+ /opt/a (root:root 0755, from https://h/a)");
}

#[test]
fn a_version_is_a_branch_then_a_tag_then_a_commit() {
    for (refs, version, expected) in [
        ("ref: refs/heads/main\tHEAD\naa\tHEAD", "HEAD", "branch main aa"),
        ("aa\trefs/heads/x/v1\nbb\trefs/tags/v1\ncc\trefs/tags/v1^{}", "v1", "tag v1 cc"),
        ("aa\trefs/heads/beef\nbb\trefs/tags/beef", "beef", "branch beef aa"),
        ("aa\trefs/pull/1/head", "refs/pull/1/head", "commit aa aa"),
        ("", "BEEF", "commit BEEF beef"),
    ] {
        let Wanted { kind, name, commit } = Wanted::among(refs, version).unwrap();
        assert_eq!(format!("{kind} {name} {commit}"), expected);
    }
}

#[test]
fn certificates_are_found_from_the_home_and_the_working_folder() {
    let given = arguments("{ca_path: ~/ca, client_cert: tls/cert, client_key: /key}");
    let client: Client = crate::modules::arguments::parse(given).unwrap();
    let login = [("HOME".into(), "/home/a".into()), ("PWD".into(), "/work".into())];
    let seen = Observed::default().with(Environment, std::sync::Arc::new(login.into()));
    let request = Request::get(&url("https://h/"), &client).resolved(&seen).unwrap();
    let command = request.command(None).unwrap();
    let expected = "cacert = \"/home/a/ca\"\ncert = \"/work/tls/cert\"\nkey = \"/key\"\n";
    assert!(command.arguments()[0].contains(expected), "{command}");
}
