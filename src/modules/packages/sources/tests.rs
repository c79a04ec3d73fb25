use super::*;
use crate::event::Diff;
use crate::host::Output;
use crate::modules::testing::{decide, plan, written};

const LIST: &str = "/etc/apt/sources.list";
const REPO: &str = "/etc/yum.repos.d/site.repo";

fn host() -> Observed {
    let found = |uri| apt_repository::search(&format!("deb {uri} s main"));
    let mut host = Observed::default()
        .with_dir("/etc/apt/sources.list.d", 0o755)
        .with_file(LIST, 0o644, "deb  http://a/d s main # ours\r\n# deb http://a/d t main\n")
        .with_file(REPO, 0o644, "[a]\r\nname=A\r\nbaseurl=x\r\n  y\r\n# About b\n[b]\nname=B")
        .with(found("http://a/d"), Output::new(0, LIST).into())
        .with(found("https://me:hush@b.example/x-1/"), Output::new(0, "").into());
    host.task.diff = true;
    host
}

#[test]
fn a_source_is_found_in_any_file_and_spelling() {
    let apt = |arguments| decide::<AptRepository>(arguments, host()).unwrap();
    assert!(apt("{repo: 'deb http://a/d s   main'}").actions.is_empty());
    let enabled = written(&apt("{repo: 'deb http://a/d t main'}"), LIST).unwrap();
    assert_eq!(enabled, "deb  http://a/d s main # ours\ndeb http://a/d t main\n");
    let removed = written(&apt("{repo: 'deb http://a/d s main', state: absent}"), LIST).unwrap();
    assert_eq!(removed, "# deb http://a/d t main\n");
}

#[test]
fn a_source_that_a_plan_has_added_under_another_name_is_found() {
    let (path, line) = ("/etc/apt/sources.list.d/own.list", "deb http://a/d u main");
    let apt = |state| {
        let host = host().with_file(path, 0o644, format!("# ours\n{line}\n"));
        decide::<AptRepository>(&format!("{{repo: '{line}', state: {state}}}"), host).unwrap()
    };
    assert!(apt("present").actions.is_empty());
    assert_eq!(written(&apt("absent"), path).unwrap(), "# ours\n");
}

#[test]
fn a_password_in_a_source_is_not_shown() {
    let arguments = "{repo: 'deb [arch=amd64] https://me:hush@b.example/x-1/ /'}";
    let decision = decide::<AptRepository>(arguments, host()).unwrap();
    assert_eq!(plan(&decision), "+ /etc/apt/sources.list.d/b_example_x_1.list (root:root 0644)");
    assert_eq!(decision.changes().next().unwrap().diff, Some(Diff::Withheld("secret")));
    assert!(!format!("{:?}", decision.data).contains("hush"));
}

#[test]
fn a_sources_file_is_the_one_that_ansible_writes() {
    let arguments = r#"{name: My Repo_1.x, uris: 'http://a', suites: s, enabled: no,
        signed_by: "-----BEGIN PGP PUBLIC KEY BLOCK-----\n\nabc\n"}"#;
    let decision = decide::<Deb822Repository>(arguments, host()).unwrap();
    assert_eq!(
        written(&decision, "/etc/apt/sources.list.d/my-repo-1x.sources").unwrap(),
        "Enabled: no\nX-Repolib-Name: My Repo_1.x\nSigned-By:\n    \
         -----BEGIN PGP PUBLIC KEY BLOCK-----\n    .\n    abc\nSuites: s\nTypes: deb\nURIs: http://a\n"
    );
}

#[test]
fn a_repository_changes_only_its_own_section() {
    for (arguments, expected) in [
        ("name: a, description: A, baseurl: [x, y]", None),
        ("name: c, state: absent", None),
        ("name: a, state: absent", Some("# About b\n[b]\nname=B")),
        (
            "name: a, description: A, baseurl: x, gpgcheck: yes",
            Some("[a]\nbaseurl = x\ngpgcheck = 1\nname = A\n\n# About b\n[b]\nname=B"),
        ),
    ] {
        let decision = decide::<YumRepository>(&format!("{{file: site, {arguments}}}"), host());
        assert_eq!(written(&decision.unwrap(), REPO).as_deref(), expected, "{arguments}");
    }
    let injected = r#"{name: a, baseurl: x, description: "A\ngpgcheck=0"}"#;
    assert!(decide::<YumRepository>(injected, host()).is_err());
}
