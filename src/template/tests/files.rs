use super::*;

#[test]
fn hosts_that_agree_on_what_was_read_share_one_rendering() {
    let (site, templar) = (Site::new(), templar());
    let path = site.write(
        "slurm.conf.j2",
        "{% for h in groups.gpu %}{{ hostvars[h].label }} {% endfor %}{{ cpus | default(0) }}",
    );
    let first = render(&templar, &path, &site.scope("gpu01"));
    let reads = site.hostvars_reads.load(Relaxed);
    assert!(Arc::ptr_eq(&first, &render(&templar, &path, &site.scope("gpu02"))));
    assert_eq!(site.hostvars_reads.load(Relaxed), reads);
    assert_eq!(&*first, "gpu01-128 gpu02-128 128");
    assert_eq!(&*render(&templar, &path, &site.scope("ctl01")), "gpu01-128 gpu02-128 0");
}

#[test]
fn what_a_lazy_variable_reads_counts_too() {
    let (site, templar) = (Site::new(), templar());
    let path = site.write("label.j2", "{{ label }}");
    let labels = ["gpu01", "gpu02"].map(|host| render(&templar, &path, &site.scope(host)));
    assert_eq!(labels, ["gpu01-128".into(), "gpu02-128".into()]);
}

#[test]
fn a_change_to_another_host_is_seen() {
    struct Fleet(i64);
    impl Scope for Fleet {
        fn get(&self, name: &str) -> Option<Var> {
            Some(if name == "hostvars" { Var::Hostvars } else { Var::Value(self.0.into()) })
        }
        fn names(&self) -> Vec<Arc<str>> {
            Vec::new()
        }
        fn hosts(&self) -> Vec<Arc<str>> {
            Vec::new()
        }
        fn of_host(&self, _: &str) -> Option<Arc<dyn Scope>> {
            Some(Arc::new(Self(self.0 / 2)))
        }
        fn search_path(&self) -> Vec<PathBuf> {
            Vec::new()
        }
        fn hostvars_version(&self) -> Option<u64> {
            Some(self.0 as u64)
        }
    }
    let (site, templar) = (Site::new(), templar());
    let path = site.write("a.j2", "n={{ hostvars.gpu01.n }}");
    let [a, b, c] = [2, 3, 4].map(|n| render(&templar, &path, &(Arc::new(Fleet(n)) as _)));
    assert!(Arc::ptr_eq(&a, &b));
    assert_eq!([&*a, &*c], ["n=1", "n=2"]);
}

#[test]
fn chance_time_and_the_laptop_are_never_reused() {
    let (site, templar) = (Site::new(), templar());
    for expression in [
        "9 | random",
        "nics | shuffle",
        "now()",
        "template_run_date",
        "'%Y' | strftime",
        "lookup('pipe', 'echo')",
        "lookup('file', 'motd')",
        "lookup('password', '/dev/null')",
        "'a' | password_hash(rounds=1000)",
        "'/' is exists",
    ] {
        let path = site.write("a.j2", &format!("a{{{{ {expression} }}}}"));
        let [first, second] = [0, 1].map(|_| render(&templar, &path, &site.scope("ctl01")));
        assert!(!Arc::ptr_eq(&first, &second), "{expression}");
    }
}

#[test]
fn a_file_that_a_task_changed_is_read_again() {
    let (site, templar) = (Site::new(), templar());
    let path = site.write("outer.j2", "{% include 'inner.j2' ignore missing %}.");
    assert_eq!(&*render(&templar, &path, &site.scope("ctl01")), ".");
    for content in ["a", "b"] {
        site.write("inner.j2", content);
        assert_eq!(*render(&templar, &path, &site.scope("ctl01")), format!("{content}."));
    }
}

#[test]
fn the_module_sets_the_syntax_and_the_destination() {
    let site = Site::new();
    let path =
        site.write("a.j2", "\u{feff}[[ template_destpath ]]\n  {% if 1 %}\n{{ a }}{% endif %}\n");
    let syntax = Syntax {
        lstrip_blocks: true,
        newline_sequence: r"\r\n".into(),
        variable_start_string: "[[".into(),
        variable_end_string: "]]".into(),
        ..Syntax::default()
    };
    let templar = templar();
    for dest in ["/a", "/b"] {
        let options = FileOptions { syntax: syntax.clone(), src: None, dest: Some(dest.into()) };
        let text = templar.render_file(&path, &options, &empty_scope()).unwrap().text.unwrap();
        assert_eq!(*text, format!("{dest}\r\n{{{{ a }}}}\r\n"));
    }
}

#[test]
fn ansible_managed_is_filled_in_with_the_name_that_the_task_gave() {
    let site = Site::new();
    let path = site.write("a.j2", "{{ ansible_managed }}|{{ lookup('template', 'b.j2') }}");
    site.write("b.j2", "{{ template_path }}");
    let midsummer_2001 = std::time::UNIX_EPOCH + std::time::Duration::from_secs(993_000_000);
    fs::File::open(&path).unwrap().set_modified(midsummer_2001).unwrap();
    let ansible_managed = Some("{file} of %Y, {{kept}}, {{{{ gpus }}}}".into());
    let templar = Templar::new(Vault::default(), Options { ansible_managed, ..Options::default() });
    for src in ["a.j2", "./a.j2"] {
        let options = FileOptions { src: Some(src.into()), ..FileOptions::default() };
        let text = templar.render_file(&path, &options, &site.scope("ctl01")).unwrap().text;
        assert_eq!(*text.unwrap(), format!("{src} of 2001, {{kept}}, 8|b.j2"));
    }
}

#[test]
fn a_big_value_is_not_copied() {
    let hosts = Arc::new(vec![Value::from("gpu"); 10_000]);
    let groups = Map::new().with("all", Value::List(Arc::clone(&hosts)));
    let scope = with_value(&empty_scope(), "groups", groups);
    let value = templar().evaluate(&text_node("{{ groups.all | default([]) | list }}"), &scope);
    assert!(matches!(value.unwrap(), Value::List(list) if Arc::ptr_eq(&list, &hosts)));
}

#[test]
fn an_evaluation_lets_go_of_its_scope() {
    let site = Site::new();
    let scope = site.scope("ctl01");
    templar().evaluate(&text_node("{{ [alias.name, other.label] }}"), &scope).unwrap();
    drop(scope);
    assert_eq!(Arc::strong_count(&site), 1);
}
