use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use sha1::{Digest, Sha1};

use super::shell::{Request, Shell};
use super::*;
use crate::modules::testing::LocalHost;

fn every_byte(length: usize) -> Vec<u8> {
    (0..=255).cycle().take(length).collect()
}

fn path_in(host: &LocalHost, name: &str) -> String {
    host.path(name).to_str().unwrap().to_owned()
}

async fn shell(program: &str) -> Shell {
    let mut command = tokio::process::Command::new("sh");
    command.args(["-c", "printf 'Welcome'; echo noise >&2; exec \"$0\"", program]);
    Shell::start(link::spawn_local(&mut command).unwrap(), None).await.unwrap()
}

#[tokio::test]
async fn bytes_and_words_pass_unchanged_through_any_shell_and_banner() {
    let word = "it's \"$HOME\" `id` \\ \n*é";
    let echo = Command::script("printf %s \"$1\" \"$NAME\" >&2; exit 7", [word]).env("NAME", word);
    let cat = Command::new(["cat"]).stdin(every_byte(70_000));
    for program in ["sh", "bash"] {
        let requests = [Request::look(&echo), Request::run(&echo), Request::run(&cat)];
        let outputs = shell(program).await.exchange(&requests.map(Result::unwrap)).await.unwrap();
        let outputs: Vec<_> = outputs.into_iter().map(Result::unwrap).collect();
        for output in &outputs[..2] {
            assert_eq!((output.code, &*output.error_text()), (7, &*word.repeat(2)), "{program}");
            assert!(output.stdout.is_empty());
        }
        assert_eq!(outputs[2], Output::new(0, every_byte(70_000)), "{program}");
    }
}

#[test]
fn a_request_that_is_cut_short_never_runs() {
    let folder = tempfile::tempdir().unwrap();
    let request = Request::run(&Command::new(["touch", "ran"]).stdin("a\nb")).unwrap().text;
    let whole = request.trim_end().len();
    for length in (whole - 40..=whole).chain((1..whole - 40).step_by(7)) {
        let mut shell = std::process::Command::new("sh");
        shell.current_dir(&folder).stdin(std::process::Stdio::piped());
        let mut shell = shell.stderr(std::process::Stdio::null()).spawn().unwrap();
        let input = format!("sf_run() {{ touch ran; }}\n{}", &request[..length]);
        shell.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        shell.wait().unwrap();
        assert_eq!(fs::remove_file(folder.path().join("ran")).is_ok(), length == whole, "{length}");
    }
}

#[tokio::test]
async fn a_daemon_neither_holds_up_nor_disturbs_the_session() {
    let host = LocalHost::new(Mode::Apply).await;
    let daemon = "mkfifo go done; (read -r _ <go; echo late; echo late >&2; : >done) & echo early";
    assert_eq!(host.session.run(&Command::shell(daemon)).await.unwrap().text(), "early\n");
    let next = host.session.run(&Command::shell("echo >go; cat done; echo next")).await.unwrap();
    assert_eq!(next, Output::new(0, "next\n"));
}

#[tokio::test]
async fn a_command_that_overstays_or_floods_is_ended() {
    let host = LocalHost::new(Mode::Apply).await;
    let slow = Command::shell("sleep 600; :").timeout(Duration::from_secs(1));
    let loud = Command::shell("head -c 70000000 /dev/zero; exec sleep 600");
    let (slow, loud) = tokio::join!(host.session.run(&slow), host.session.run(&loud));
    assert_eq!(slow.unwrap_err().to_string(), "the command timed out after 1 s, and was ended");
    assert_eq!(loud.unwrap_err().to_string(), "the output is over the limit of 64 MiB");
    assert!(host.session.run(&Command::new(["true"])).await.unwrap().succeeded());
}

#[tokio::test]
async fn a_silent_host_times_out() {
    let command = Command::new(["sleep", "2"]).patience(Duration::from_millis(1));
    let error = shell("sh").await.exchange(&[Request::look(&command).unwrap()]).await.unwrap_err();
    assert!(is_lost(&error) && error.to_string().contains("no answer"), "{error}");
}

#[tokio::test]
async fn hints_share_a_round_trip_until_something_changes() {
    let host = LocalHost::new(Mode::Apply).await;
    let other = Login { host: "other".into(), route: Route::Local, r#become: None };
    let other = host.fleet.session(&other).await.unwrap();
    let stat = |name: &str| Stat(path_in(&host, name));
    host.session.expect(["a", "b", "c", "d"].map(|name| Probe::of(stat(name))).into());
    host.session.get(stat("a")).await.unwrap();

    other.run(&Command::new(["touch", "b", "c", "d"])).await.unwrap();
    assert_eq!(host.session.get(stat("b")).await.unwrap(), Found::Absent);
    assert_eq!(host.fleet.round_trips("localhost"), 1);

    host.fleet.next_task();
    for name in ["c", "d"] {
        assert_ne!(host.session.get(stat(name)).await.unwrap(), Found::Absent);
    }
    assert_eq!(host.fleet.round_trips("localhost"), 2);

    host.session.run(&Command::new(["rm", "d"])).await.unwrap();
    assert_eq!(host.session.get(stat("d")).await.unwrap(), Found::Absent);
}

#[tokio::test]
async fn a_host_that_keeps_changing_is_asked_ahead_again_only_once_it_rests() {
    let host = LocalHost::new(Mode::Apply).await;
    let session = &host.session;
    let counted = Command::shell("echo >>asked");
    session.expect(vec![Probe::query(counted), Probe::stat("last")]);
    for round in 0..6 {
        session.run(&Command::new(["true"])).await.unwrap();
        session.get(Stat(round.to_string())).await.unwrap();
    }
    let times_asked = || fs::read(host.path("asked")).unwrap().len();
    assert_eq!(times_asked(), 2);

    let trips = host.fleet.round_trips("localhost");
    session.get(Stat("last".into())).await.unwrap();
    assert_eq!(host.fleet.round_trips("localhost"), trips);
    session.get(Checksum("last".into())).await.unwrap();
    assert_eq!(times_asked(), 3);
}

#[tokio::test]
async fn awkward_names_keep_their_own_answers() {
    let host = LocalHost::new(Mode::Plan).await;
    let names = ["-n", "missing", "a\nb", "back\\slash", "sp ace'", "é"];
    let present = || names.into_iter().filter(|name| *name != "missing");
    present().for_each(|name| fs::write(host.path(name), name).unwrap());
    symlink("a\nb", host.path("link")).unwrap();
    let probes = names
        .into_iter()
        .chain(["link"])
        .flat_map(|name| [Probe::stat(name), Probe::checksum(name)]);
    let seen = host.session.observe(&probes.collect::<Vec<_>>()).await.unwrap();
    for name in present() {
        assert_eq!(seen.stat(name).unwrap().unwrap().size, name.len() as u64);
        assert_eq!(seen.checksum(name).unwrap(), Some(hex::encode(Sha1::digest(name))));
    }
    assert_eq!((seen.stat("missing").unwrap(), seen.checksum("missing").unwrap()), (None, None));
    assert_eq!(seen.follow("link").unwrap().1.unwrap().size, 3);
}

#[tokio::test]
async fn files_of_any_size_go_both_ways_and_keep_their_mode() {
    let host = LocalHost::new(Mode::Apply).await;
    let path = path_in(&host, "file");
    host.session.put(&FileWrite::new(&path, "").with_mode(0o640)).await.unwrap();
    for length in [1, 65_536, 65_537, 3_000_000] {
        host.session.put(&FileWrite::new(&path, every_byte(length))).await.unwrap();
        let mut back = Vec::new();
        host.session.download(&path, &mut back).await.unwrap();
        assert!(back == every_byte(length), "{length}");
    }
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o7777, 0o640);
}

#[tokio::test]
async fn a_write_that_cannot_be_trusted_leaves_the_old_file() {
    let host = LocalHost::new(Mode::Apply).await;
    let path = path_in(&host, "file");
    fs::write(&path, "old").unwrap();
    let code = "touch ran\n".repeat(20_000);
    fs::write(host.path("source"), &code).unwrap();
    let source = |size| Body::Laptop { path: host.path("source"), size, checksum: "0".repeat(40) };
    let stale = Precondition::Checksum(Body::from("older").checksum());
    for (write, expected) in [
        (FileWrite { precondition: stale, ..FileWrite::new(&path, "new") }, "in the meantime"),
        (FileWrite::new(&path, source(100_000)), "cut short"),
        (FileWrite::new(path_in(&host, "none/file"), code), "its folder does not exist"),
        (FileWrite::new(&path, "new").owned_by("no-such-user", "0"), "no-such-user"),
        (FileWrite::new(&path, source(300_000)), "shrank"),
    ] {
        let error = host.session.put(&write).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert_eq!(host.session.query(&Command::new(["cat", "file"])).await.unwrap().text(), "old");
    assert!(!host.path("ran").exists());
}

#[tokio::test]
async fn concurrent_commands_get_their_own_answers() {
    let host = LocalHost::new(Mode::Apply).await;
    let session = &host.session;
    let echo = |n: u32| async move {
        let output = session.run(&Command::new(["echo", &n.to_string()])).await.unwrap();
        assert_eq!(output.text(), format!("{n}\n"));
    };
    join_all((0..24).map(echo)).await;
}

#[tokio::test]
async fn a_plan_refuses_actions() {
    let host = LocalHost::new(Mode::Plan).await;
    assert!(host.session.run(&Command::new(["touch", "a"])).await.is_err());
    assert!(host.session.put(&FileWrite::new("a", "")).await.is_err());
    assert!(!host.path("a").exists());
}

#[tokio::test]
async fn a_testbed_refuses_every_other_host() {
    let options = FleetOptions { testbed: Some([].into()), ..FleetOptions::new(Mode::Apply) };
    let route = Route::Ssh(ssh::Destination { host: "127.0.0.1".into(), ..Default::default() });
    let login = Login { host: "nas".into(), route, r#become: None };
    let error = Fleet::new(options).session(&login).await.err().unwrap();
    assert_eq!((error.kind, &*error.message), (Kind::Unreachable, "nas is not in the testbed"));
}

#[tokio::test]
async fn an_action_waits_until_its_permit_is_confirmed() {
    let host = LocalHost::new(Mode::Apply).await;
    let (session, path) = (&host.session, path_in(&host, "made"));
    let permit = session.fence().raise(Timestamp::UNIX_EPOCH);
    let touch = Command::new(["touch", &path]);
    let confirm = async {
        // An answer that was long on its way proves nothing.
        permit.confirm(Timestamp::now() - Duration::from_secs(20));
        let looked = session.query(&Command::script("sleep 0.2; test -e \"$1\"", [&path])).await;
        permit.confirm(Timestamp::now());
        looked.unwrap().succeeded()
    };
    let (touched, was_early) = tokio::join!(session.run(&touch), confirm);
    assert!(touched.unwrap().succeeded() && !was_early);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_host_turns_down_an_action_that_comes_late_and_runs_it_once_when_asked_again() {
    for program in ["sh", "bash"] {
        let folder = tempfile::tempdir().unwrap();
        let [log, go] = ["log", "go"].map(|name| folder.path().join(name).display().to_string());
        let append = Request::run(&Command::script("echo ran >>\"$1\"", [&log])).unwrap();
        let mut age = [Request::run(&Command::new(["true"])).unwrap()];
        let wait = format!("until [ -e {go} ]; do sleep 0.01; done");
        age[0].text = format!("{{ sf_now=$((sf_now - 60)); sf_end 0; {wait}; }}\n");
        let (mut shell, fence) = (shell(program).await, Fence::default());

        // The laptop sleeps from the moment that the action has left.
        shell.exchange(&age).await.unwrap();
        let acted = {
            let mut acting = std::pin::pin!(shell.act(&append, &fence));
            assert!(futures::poll!(&mut acting).is_pending());
            let _stale = fence.raise(Timestamp::UNIX_EPOCH);
            fs::write(&go, "").unwrap();
            acting.await.unwrap()
        };
        assert!(acted.is_none() && !fs::exists(&log).unwrap(), "{program}");

        shell.exchange(&age).await.unwrap();
        assert!(shell.act(&append, &fence).await.unwrap().unwrap().unwrap().succeeded());
        assert_eq!(fs::read_to_string(&log).unwrap(), "ran\n");
    }
}
