//! Where Ansible reads an inventory whole, expected values were recorded from ansible-core 2.19.

use std::fs;

use anyhow::Result;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::diagnostic::Source;
use crate::files;

fn load(files: &[(&str, &str)]) -> Result<(Inventory, tempfile::TempDir)> {
    let folder = tempfile::tempdir()?;
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap())?;
        fs::write(path, text)?;
    }
    Ok((Inventory::load(&[folder.path().join("inv")], &Vault::default())?, folder))
}

fn ini(text: &str) -> Inventory {
    load(&[("inv", text)]).unwrap().0
}

fn place() -> Place {
    Source::new("site.yml", "").whole()
}

fn var(inventory: &Inventory, host: &str, name: &str) -> String {
    inventory
        .var(host, name)
        .map_or("unset".into(), |node| node.to_value().unwrap().repr().to_string())
}

#[test]
fn what_ansible_misreads_in_silence_gets_a_warning() {
    let hosts = "a\n[all:vars]\ngres=gpu:8 # checked\nn=8 # fine\nquoted='a # b'\n";
    let (inventory, _folder) = load(&[("inv", hosts), ("group_vars/all.YML", "n: 1")]).unwrap();
    assert_eq!(var(&inventory, "a", "gres"), "'gpu:8 # checked'");
    let warnings: Vec<_> = inventory.warnings().iter().map(|warning| &warning.message).collect();
    assert_eq!(warnings.len(), 2, "{warnings:?}");
    assert!(warnings[0].contains("`#`") && warnings[1].ends_with("all.YML is not read"));
}

#[test]
fn ini_values_are_python_literals() {
    let typed = [
        ("- 1", "-1"),
        ("1_0", "10"),
        ("0_0", "0"),
        ("01.5", "1.5"),
        ("1.e1", "10.0"),
        ("1E-2", "0.01"),
        ("0x_F", "15"),
        ("0o17", "15"),
        ("(1)", "1"),
        ("(1,)", "[1]"),
        ("()", "[]"),
        ("1,", "[1]"),
        ("{1,2,1}", "[1, 2]"),
        ("{}", "{}"),
        (r#"{"a":[1,{2:(None,)}]} # c"#, "{'a': [1, {2: [None]}]}"),
        (r#"b'x' r'\n' """a'""""#, r#""x\\na'""#),
        (r"'\x41\101\u00e9\q\t'", r"'AAé\\q\t'"),
    ];
    for (text, value) in typed {
        assert_eq!(literal::node(text, &place()).to_value().unwrap().repr().to_string(), value);
    }
    let texts =
        "|--1|1__0|1_|01|1j|1+2|[,]|f'x'|...|True,x|-True|inf|#c|1 2|'a|[1|{1:2,3}|1e|.|1:2";
    for text in texts.split('|') {
        assert_eq!(literal::node(text, &place()).to_value().unwrap(), text.into());
    }
}

#[test]
fn ini_values_keep_their_spelling_and_place() {
    let inventory = ini("\u{feff}[g]\r\n\th é='x y'\tv=24.10 \r\n[g:vars]\r\nw = 550.90\r\n");
    for (name, spelled, line, column) in [("v", "24.10", 2, 14), ("w", "550.90", 4, 5)] {
        let node = inventory.var("h", name).unwrap();
        assert_eq!(node.spelled(), Some(spelled));
        assert_eq!((node.place().line(), node.place().column()), (line, column));
    }
}

#[test]
fn entries_have_ranges_and_ports() {
    for (entry, hosts, port) in [
        ("h[1:2]x[a:b]", "h1xa h1xb h2xa h2xb", "unset"),
        ("g[1:03]", "g1 g2 g3", "unset"),
        ("g[08-10,15]-ib:22", "g08-ib g09-ib g10-ib g15-ib", "22"),
        ("[1:2].y", "1.y 2.y", "unset"),
        ("[::1]:22", "::1", "22"),
        ("[10.0.0.1]:23", "10.0.0.1", "23"),
        ("[2001:db8::[a:b]]:22", "2001:db8::a 2001:db8::b", "22"),
        ("2001:db8::2", "2001:db8::2", "unset"),
        ("u@h:22", "u@h:22", "unset"),
    ] {
        let inventory = ini(&format!("[g]\n{entry}"));
        assert_eq!(inventory.members("g").join(" "), hosts);
        assert_eq!(var(&inventory, &inventory.members("g")[0], "ansible_port"), port);
    }
}

#[test]
fn a_bad_inventory_is_refused_with_its_place() {
    for (text, wanted) in [
        ("[a:vars]\nx=1", "1:1: the group `a` is not defined"),
        ("[a:children]\nb", "2:1: the group `b` is not defined"),
        ("[a:children]\nb\n[b:children]\na", "4:1: `a` as a child of `b` would contain itself"),
        ("[a:children]\nall", "2:1: `all` as a child"),
        ("[a:var]", "1:1: a section is"),
        ("[a b]", "1:1: a section needs"),
        ("[a] ; c", "1:1: `;` starts a comment only"),
        ("[a\nh", "1:1: bad host range: `[` has no `]`"),
        ("[a]\ngpu[01:", "2:1: bad host range: `[` has no `]`"),
        ("h x = 1", "1:3: expected `name=value`"),
        ("h x='a", "1:1: a quote"),
        ("h x=1\u{a0}y=2", "1:6: this is not an ordinary space"),
        ("h:70000", "1:1: 70000 is too high"),
        ("h[1:3:0]", "1:1: bad host range: its step"),
        ("h[1:]", "1:1: bad host range: its start and end"),
        ("h[0:999999999999]", "1:1: bad host range: it has more than the limit"),
        ("h[0:999][0:999]", "1:1: bad host range: it has more than the limit"),
        ("[a]\n[a:vars]\nansible_group_priority=x", "3:24: ansible_group_priority must"),
        ("#!/bin/sh\necho hi", "1:1: this inventory script is not executable"),
        ("```yaml\nall:\n```", "1:1: invalid YAML: this line is the fence"),
        ("plugin: amazon.aws.aws_ec2", "1:9: inventory plugins are not supported"),
        ("a:\n  hosts:\n    - h", "3:5: expected a mapping of hosts, found a list"),
        ("a:\n  host:\n    h:", "2:3: the group `a` cannot have `host`"),
        ("a:\n  hosts:\n    010:", "3:5: YAML reads this name as a number"),
        ("a:\n  hosts:\n    h: x", "3:8: expected a mapping of variables"),
    ] {
        let error = load(&[("inv", text)]).unwrap_err();
        assert!(error.to_string().contains(&format!("inv:{wanted}")), "{text}: {error}");
        assert_eq!(Diagnostics::of(&error).exit_code(), 4);
    }
}

#[test]
fn children_come_in_the_order_of_their_definition() {
    let inventory = ini("[p:children]\nc\nb\n[b]\nh1\n[c]\nh2\n[p]\nh3");
    assert_eq!(inventory.members("p").join(" "), "h3 h1 h2");
    assert_eq!(inventory.group_names("h2").join(" "), "c p");
}

#[test]
fn variables_follow_ansibles_precedence() {
    // Each layer sets its own number and every higher one, so each must win exactly its own.
    let sets = |layer: usize, form: &str| {
        (layer..=9)
            .map(|n| form.replace('N', &n.to_string()).replace('L', &layer.to_string()))
            .join("")
    };
    let hosts = format!(
        "[g]\nh {}\n[g:vars]\n{}[all:vars]\n{}",
        sets(7, "vN=L "),
        sets(2, "vN=L\n"),
        sets(1, "vN=L\n")
    );
    let files = [
        ("inv/hosts", hosts),
        ("inv/group_vars/all", sets(3, "vN: L\n")),
        ("play/group_vars/all.yml", sets(4, "vN: L\n")),
        ("inv/group_vars/g/main.yaml", sets(5, "vN: L\n")),
        ("play/group_vars/g.yml", sets(6, "vN: L\n")),
        ("inv/host_vars/h.yml", sets(8, "vN: L\n")),
        ("play/host_vars/h.json", r#"{"v9": 9}"#.into()),
    ];
    let (mut inventory, folder) =
        load(&files.each_ref().map(|(name, text)| (*name, &**text))).unwrap();
    inventory.add_playbook_vars(&folder.path().join("play"), &Vault::default()).unwrap();
    for n in 1..=9 {
        assert_eq!(var(&inventory, "h", &format!("v{n}")), n.to_string());
        assert_eq!(inventory.vars("h")[&*format!("v{n}")].spelled(), Some(&*n.to_string()));
    }
    assert_eq!(var(&inventory, "localhost", "v9"), "4");
    assert_eq!(var(&inventory, "localhost", "ansible_connection"), "'local'");
}

#[test]
fn a_run_can_add_and_remove_hosts() {
    let (mut inventory, _folder) = load(&[
        ("inv/hosts", "loose\n[g]\nh"),
        ("inv/group_vars/new.yml", "from: new"),
        ("inv/group_vars/top.yml", "from: top\nalso: top"),
        ("inv/group_vars/unused.yml", "}"),
    ])
    .unwrap();
    assert_eq!(inventory.members("all").join(" "), "loose h");
    inventory.add_host("added:2222", &["g".into()], Vars::new(), &place()).unwrap();
    assert_eq!(inventory.members("all").join(" "), "loose h added");
    assert_eq!(var(&inventory, "added", "ansible_port"), "2222");

    inventory.add_to_group("loose", "new", &["top".into()], &place()).unwrap();
    assert_eq!(inventory.group_names("loose").join(" "), "new top");
    assert!(inventory.members("ungrouped").is_empty());
    assert_eq!(
        [var(&inventory, "loose", "from"), var(&inventory, "loose", "also")],
        ["'new'", "'top'"]
    );

    inventory.retain_hosts(|host| host != "h");
    assert_eq!(inventory.members("all").join(" "), "added loose");
}

#[test]
fn patterns_mean_what_they_do_in_ansible() {
    let inventory = ini("[a]\nh[1:3]\n[b]\ng1\na\n[p:children]\nq\nb\n[q:children]\na\n[q]\nq1");
    for (pattern, hosts) in [
        ("a", "a"),
        ("p", "g1 a q1 h1 h2 h3"),
        ("p:!h1:&a", "h2 h3"),
        ("p[4:99]", "h2 h3"),
        ("p[:2]", ""),
        ("h[1-2]", "h1 h2"),
        ("h[1:2]", ""),
        ("h[1-2]*", "h1 h2"),
        ("h[!1]", "h2 h3"),
        ("h*[0]", "h1"),
        ("~h1|g1", "h1 g1"),
        ("h2,!b,h1", "h2 h1"),
        ("h1 h2,g1", "g1"),
        ("b,localhost", "g1 a localhost"),
        ("local*", ""),
    ] {
        assert_eq!(inventory.select(pattern).unwrap().hosts.join(" "), hosts, "{pattern}");
    }
    assert_eq!(inventory.select("x,b,!y").unwrap().unmatched, ["x", "y"]);
    for pattern in ["", " , ", "!", "~(", "p[9]"] {
        assert!(inventory.select(pattern).is_err(), "{pattern}");
    }
}

#[test]
fn a_hostlist_never_selects_other_hosts_than_it_names() {
    let inventory = ini("[gpu]\ngpu[01:05]\n[cpu]\nc-[1:3]");
    for (pattern, hosts) in [
        ("gpu[01-02]", "gpu01 gpu02"),
        ("gpu[01,04-09],c-[2]", "gpu01 gpu04 gpu05 c-2"),
        ("cpu:!c-[1-2]", "c-3"),
        ("c-[1:2]", "c-1 c-2"),
        ("gpu[01:02]", "gpu01 gpu02"),
        ("gpu[1:2]", "gpu02 gpu03"),
    ] {
        assert_eq!(inventory.select_nodes(pattern).unwrap().hosts.join(" "), hosts, "{pattern}");
    }
    for pattern in ["gpu[01:02]", "cpu:!c-[1:2]"] {
        assert!(inventory.select(pattern).unwrap_err().to_string().contains("does not mean"));
    }
}

#[test]
fn a_playbook_takes_hostlists_and_keeps_its_subscripts() {
    let inventory = ini("[gpu]\ngpu[1:12]\n[cpu]\ncpu[01:03]\n[rack]\nr[1:2]n1");
    for (pattern, hosts) in [
        ("gpu[1,10-12]", "gpu1 gpu10 gpu11 gpu12"),
        ("cpu[01-02]", "cpu01 cpu02"),
        ("cpu:!cpu[01,03]", "cpu02"),
        ("r[1-2]n1", "r1n1 r2n1"),
        ("gpu[0:1]", "gpu1 gpu2"),
        ("gpu[1]", "gpu2"),
        ("cpu[0-1]", "cpu01 cpu02"),
    ] {
        assert_eq!(inventory.select(pattern).unwrap().hosts.join(" "), hosts, "{pattern}");
    }
    assert_eq!(
        inventory.select("gpu[1-2]").unwrap_err().to_string(),
        "`gpu[1-2]` means gpu1 to gpu2 in Slurm, but gpu2 to gpu3 in Ansible"
    );
}

#[test]
fn a_selection_names_the_part_that_ansible_reads_otherwise() {
    let inventory = ini("[gpu]\ngpu[1:4]\n[cpu]\ncpu[01:03]\n[other]\nh[1:2]");
    for (pattern, hostlist) in [
        ("gpu:cpu[01-02]", Some("cpu[01-02]")),
        ("all:!cpu[01,03]", Some("cpu[01,03]")),
        ("gpu[1,3]", None),
        ("h[1-2]", Some("h[1-2]")),
        ("h[1-2]*", None),
        ("gpu[0:1]", None),
        ("gpu[1]", None),
        ("absent[1-2]", None),
    ] {
        assert_eq!(inventory.select(pattern).unwrap().hostlist.as_deref(), hostlist, "{pattern}");
    }
}

#[test]
fn the_first_host_of_an_empty_group_is_no_host() {
    assert_eq!(ini("h\n[spare]").select("spare[0]").unwrap(), Selection::default());
}

#[test]
fn a_misnamed_file_in_a_groups_folder_gets_a_warning() {
    let (inventory, _folder) = load(&[("inv", "h"), ("group_vars/all/a.yml.txt", "n: 1")]).unwrap();
    assert_eq!(var(&inventory, "h", "n"), "unset");
    assert!(inventory.warnings().to_string().ends_with("all/a.yml.txt is not read"));
}

#[test]
fn a_folder_that_links_to_itself_is_refused() {
    let (_, folder) = load(&[("inv/hosts", "h")]).unwrap();
    std::os::unix::fs::symlink(".", folder.path().join("inv/again")).unwrap();
    let error = Inventory::load(&[folder.path().join("inv")], &Vault::default()).unwrap_err();
    assert!(error.to_string().ends_with("again links to a folder above it"));
}

#[test]
fn an_embedded_inventory_is_read() {
    let inventory =
        Inventory::load(&[files::built_in("inventory/large")], &Vault::default()).unwrap();
    assert_eq!(inventory.hosts().count(), 101);
    assert_eq!(var(&inventory, "gpu-a100-064", "gpus_per_node"), "8");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_is_read_or_refused_with_a_place(text in r##"[\[\]{}(a01é:,=\\'"#&*!~ \n\t-]{0,24}"##) {
        match load(&[("inv", &text)]) {
            Ok((inventory, _)) => drop(inventory.select_nodes(&text)),
            Err(error) => prop_assert!(Diagnostics::of(&error).iter().all(|it| it.place.is_some())),
        }
        literal::node(&text, &place());
    }
}
