//! Holds the folders of `cluster` to their order.

use std::fs;
use std::path::Path;

use regex::Regex;

/// Each may use only those before it, so none is part of a circle.
const LAYERS: [&str; 11] = [
    "basics", "model", "state", "goal", "parts", "checks", "plan", "remote", "observe", "execute",
    "commands",
];

/// From here on they may reach a host.
const FIRST_WITH_IO: usize = 7;

#[test]
fn each_folder_uses_only_those_below_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/cluster");
    let (path, io) = (
        Regex::new(r"(crate::cluster|(?:\bsuper::)*super)::(\{|\w+)").unwrap(),
        Regex::new(r"\basync\b|crate::host\b|std::process\b").unwrap(),
    );
    for file in glob::glob(&format!("{}/*/**/*.rs", root.display())).unwrap().map(Result::unwrap) {
        let name = file.strip_prefix(&root).unwrap().to_str().unwrap();
        let folder = name.split('/').next().unwrap();
        let Some(rank) = LAYERS.iter().position(|it| *it == folder) else {
            assert_eq!(folder, "tests", "{name} is in no layer");
            continue;
        };
        let text = fs::read_to_string(&file).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let depth = name.matches('/').count() + usize::from(!name.ends_with("/mod.rs"));
        for (_, [start, used]) in path.captures_iter(code).map(|it| it.extract()) {
            let stays_inside = start.starts_with("super") && start.matches("super").count() < depth;
            assert!(stays_inside || LAYERS[..=rank].contains(&used), "{name} uses {start}::{used}");
        }
        assert!(rank >= FIRST_WITH_IO || !io.is_match(code), "{name} is to be pure");
    }
    assert_eq!(glob::glob(&format!("{}/*.rs", root.display())).unwrap().count(), 1);
}
