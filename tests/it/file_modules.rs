//! The file and network modules, run for real on this machine in a temporary folder.
//!
//! Each playbook in `tests/modules` writes a report, and the `.txt` file beside it is the report
//! that Ansible wrote. `RECORD_WITH=ansible-playbook cargo test file_modules` writes those anew.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;
use std::{env, fs};

use crate::support::{BINARY, Run, Sandbox, repository};
use crate::web_server::WebServer;

struct Lab {
    sandbox: Sandbox,
    server: WebServer,
}

impl Lab {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let server = WebServer::start(sandbox.path("www"));
        Self { sandbox, server }
    }

    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = self.sandbox.program(program);
        let variables =
            format!("work={} server={}", self.sandbox.root().display(), self.server.url);
        command.args(arguments).args(["-i", "localhost,", "-c", "local", "-e", &variables]);
        command.env_remove("http_proxy");
        command
    }

    fn play(&self, verb: &str, tasks: &[&str]) -> Command {
        let tasks = tasks.join("}, {");
        self.sandbox
            .write("play.yml", format!("- {{hosts: all, gather_facts: no, tasks: [{{{tasks}}}]}}"));
        self.command(BINARY, &[verb, "play.yml"])
    }

    fn run(&self, verb: &str, tasks: &[&str]) -> Run {
        self.sandbox.finish(&mut self.play(verb, tasks))
    }

    /// A folder for PATH in which only this one of curl and wget is, if either. It logs its
    /// arguments.
    fn path_with(&self, client: &str) -> std::path::PathBuf {
        fs::create_dir(self.sandbox.path("bin")).unwrap();
        for entry in ["/usr/bin", "/bin"].into_iter().flat_map(fs::read_dir).flatten().flatten() {
            let link = self.sandbox.path("bin").join(entry.file_name());
            if entry.file_name() == client {
                let (log, real) = (self.sandbox.path("arguments"), entry.path());
                let script = format!("#!/bin/sh\necho \"$*\" >>{log:?}\nexec {real:?} \"$@\"\n");
                self.sandbox.write_executable(&format!("bin/{client}"), &script);
            } else if entry.file_name() != "curl"
                && entry.file_name() != "wget"
                && !link.is_symlink()
            {
                symlink(entry.path(), link).unwrap();
            }
        }
        self.sandbox.path("bin")
    }

    fn matches_ansible(&self, name: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) {
        let playbook = repository(&format!("tests/modules/{name}.yml"));
        let (recording, playbook) = (playbook.with_extension("txt"), playbook.to_str().unwrap());
        if let Ok(ansible) = env::var("RECORD_WITH") {
            let python = "ansible_python_interpreter={{ansible_playbook_python}}";
            let lab = Self::new();
            let mut command = lab.command(&ansible, &[playbook, "-e", python]);
            lab.sandbox.finish(command.env("ANSIBLE_PIPELINING", "1")).success();
            fs::write(&recording, lab.sandbox.read("report")).unwrap();
        }
        let run = self.sandbox.finish(adjust(&mut self.command(BINARY, &["apply", playbook])));
        let run = run.success();
        let (recorded, report) =
            (fs::read_to_string(recording).unwrap(), self.sandbox.read("report"));
        let diff = similar::TextDiff::from_lines(&recorded, &report);
        assert!(report == recorded, "{run}\n{}", diff.unified_diff());
    }
}

#[test]
fn edits_match_ansible() {
    Lab::new().matches_ansible("edits", |command| command);
}

#[test]
fn finding_fetching_and_building_match_ansible() {
    Lab::new().matches_ansible("files", |command| command);
}

#[test]
fn unpacking_matches_ansible() {
    Lab::new().matches_ansible("unarchive", |command| command);
}

#[test]
fn checkouts_match_ansible() {
    Lab::new().matches_ansible("git", |command| command);
}

#[test]
fn requests_match_ansible_and_keep_secrets_off_command_lines() {
    for client in ["curl", "wget"] {
        let lab = Lab::new();
        let path = lab.path_with(client);
        lab.matches_ansible("web", |command| command.env("PATH", path));
        let arguments = lab.sandbox.read("arguments");
        assert!(arguments.lines().count() > 10 && !arguments.contains("sesame"), "{arguments}");
    }
}

#[test]
fn a_login_header_follows_redirects_and_stays_with_its_server() {
    for client in ["curl", "wget"] {
        let lab = Lab::new();
        lab.sandbox.write("www/private/a", "a").write("www/public", "b");
        let (own, other) = (&lab.server.url, WebServer::start(lab.sandbox.path("www")).url);
        let short = other.trim_start_matches("http:");
        let cases = [
            ("/private/a?to=?page=2".into(), format!("200 {own}/private/a?page=2")),
            ("/x/y?to=../private/b?to=a".into(), format!("200 {own}/private/a")),
            (format!("/x?to={own}/moved/private/a"), format!("200 {own}/private/a")),
            (format!("/x?to={other}/public"), format!("200 {other}/public")),
            (format!("/x?to={other}/private/a"), format!("401 {other}/private/a")),
            (format!("/x?to={short}/moved/private/a"), format!("401 {other}/private/a")),
        ];
        let (paths, expected): (Vec<String>, Vec<String>) = cases.into_iter().unzip();
        let ask = format!(
            "uri: {{url: '{own}{{{{ item }}}}', status_code: [200, 401], headers: {{authorization: \
             Basic YWRtaW46b3BlbiBzZXNhbWU=}}}}, loop: {paths:?}, register: asked"
        );
        let report = "copy: {dest: report, content: \
             '{% for it in asked.results %}{{ it.status }} {{ it.url }};{% endfor %}'}";
        let mut command = lab.play("apply", &[&ask, report]);
        lab.sandbox.finish(command.env("PATH", lab.path_with(client))).success();
        assert_eq!(lab.sandbox.read("report"), expected.join(";") + ";", "{client}");
    }
}

#[test]
fn a_host_without_a_client_is_told_what_to_install() {
    let lab = Lab::new();
    let mut command = lab.play("apply", &["uri: {url: '{{ server }}/echo'}"]);
    let run = lab.sandbox.finish(command.env("PATH", lab.path_with("none"))).exits(2);
    assert!(run.to_string().contains("neither curl nor GNU wget"), "{run}");
}

#[test]
fn a_bad_download_leaves_the_old_file_and_nothing_else() {
    let lab = Lab::new();
    lab.sandbox.write("www/driver", "new").write("opt/driver", "old");
    let wrong = format!("url: '{{{{ server }}}}/driver', checksum: 'md5:{}'", "0".repeat(32));
    let owner = "url: '{{ server }}/driver', owner: no-such-user";
    for source in [&wrong, "url: '{{ server }}/cut'", "url: '{{ server }}/none'", owner] {
        let task = format!("get_url: {{{source}, dest: opt/driver, force: yes}}");
        lab.run("apply", &[&task]).exits(2);
        assert_eq!(lab.sandbox.read("opt/driver"), "old");
        assert_eq!(fs::read_dir(lab.sandbox.path("opt")).unwrap().count(), 1, "{source}");
    }
}

#[test]
fn git_uses_a_password_without_storing_or_showing_it() {
    let lab = Lab::new();
    let url = lab.server.url.replace("://", "://admin:open%20sesame@");
    let tasks = [
        "shell: 'git init -q s && git -C s -c user.name=t -c user.email=t@t commit -qm1 \
         --allow-empty && git clone -q --bare s www/private/r && git -C www/private/r update-server-info'",
        &format!("git: {{repo: '{url}/private/r', dest: clone}}"),
    ];
    let run = lab.run("apply", &tasks).success();
    assert!(!format!("{run}{}", lab.sandbox.read("clone/.git/config")).contains("sesame"));
}

#[test]
fn a_key_stays_whole_and_private_on_its_way() {
    let (lab, key) = (Lab::new(), b"\xff\x80key\0");
    lab.sandbox.write("key", key).write("key.j2", "{{ read.content | b64decode }}");
    fs::set_permissions(lab.sandbox.path("key"), fs::Permissions::from_mode(0o400)).unwrap();
    let tasks = [
        "fetch: {src: key, dest: fetched, flat: yes}",
        "slurp: {src: key}, register: read",
        "copy: {content: '{{ read.content | b64decode }}', dest: copied}",
        "template: {src: key.j2, dest: rendered}",
    ];
    lab.run("apply", &tasks).success();
    for name in ["fetched", "copied", "rendered"] {
        assert_eq!(fs::read(lab.sandbox.path(name)).unwrap(), key, "{name}");
    }
    let mode = fs::metadata(lab.sandbox.path("fetched")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
}

#[test]
fn a_plan_follows_a_build_from_source_and_does_none_of_it() {
    let lab = Lab::new();
    let tasks = [
        "file: {path: build, state: directory}",
        "get_url: {url: '{{ server }}/nhc.tgz', dest: build/nhc.tgz}",
        "unarchive: {src: build/nhc.tgz, dest: build, remote_src: yes}",
        "make: {chdir: build/nhc, target: install}",
        "lineinfile: {path: build/nhc/nhc.conf, line: x}",
        "find: {paths: build}, register: found",
        "tempfile: {}, register: temporary",
        "get_url: {url: '{{ server }}/a', dest: '{{ temporary.path }}'}, when: found.matched > 0",
        "uri: {url: '{{ server }}/echo', method: POST}",
        "fetch: {src: build/nhc/log, dest: logs}",
        "expect: {command: build/nhc/setup, responses: {name: lab}}",
    ];
    let run = lab.run("plan", &tasks).success();
    assert!(run.stdout.contains("unpack nhc.tgz"), "{run}");
    assert!(!lab.sandbox.path("build").exists());
    assert_eq!(lab.server.requests(), 0);
}

#[test]
fn edits_keep_a_byte_order_mark_crlf_and_latin_1() {
    let lab = Lab::new();
    lab.sandbox.write("conf", b"\xef\xbb\xbfa=1\r\n# gr\xf6\xdfe\r\nb=2\r\n");
    let tasks = [
        "lineinfile: {path: '{{ work }}/conf', regexp: '^a=.$', line: a=5}",
        "replace: {path: '{{ work }}/conf', regexp: '^b=.*$', replace: b=6}",
        "blockinfile: {path: '{{ work }}/conf', block: c=7, marker: '#{mark}'}",
        "ini_file: {path: '{{ work }}/conf', section: s, option: d, value: 8}",
    ];
    lab.run("apply", &tasks).success();
    assert_eq!(
        fs::read(lab.sandbox.path("conf")).unwrap(),
        b"\xef\xbb\xbfa=5\r\n# gr\xf6\xdfe\r\nb=6\r\n#BEGIN\r\nc=7\r\n#END\r\n[s]\r\nd = 8\r\n"
    );
    assert!(lab.run("apply", &tasks).success().stdout.contains("changed=0"));
}
