//! Which tasks `--tags` and `--skip-tags` leave.

use super::frame::to_comma_list;
use crate::value::Value;

pub struct TagFilter {
    pub run: Vec<String>,
    pub skip: Vec<String>,
}

impl TagFilter {
    pub fn new(run: impl Iterator<Item = String>, skip: impl Iterator<Item = String>) -> Self {
        let mut run = to_comma_list(&Value::from_iter(run));
        if run.is_empty() {
            run.push("all".into());
        }
        Self { run, skip: to_comma_list(&Value::from_iter(skip)) }
    }

    pub fn admits(&self, tags: &[String]) -> bool {
        let has = |tag: &str| tags.iter().any(|own| own == tag);
        let names = |wanted: &String| has(wanted) || (wanted == "untagged" && tags.is_empty());
        let runs = |wanted: &String| match wanted.as_str() {
            "all" => !has("never"),
            "tagged" => !tags.is_empty() && !has("never"),
            _ => names(wanted),
        };
        let skips = |unwanted: &String| match unwanted.as_str() {
            "all" => !has("always"),
            "tagged" => !tags.is_empty(),
            _ => names(unwanted),
        };
        (has("always") || self.run.iter().any(runs)) && !self.skip.iter().any(skips)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn special_tags_have_their_meaning() {
        let words = |text: &'static str| text.split_whitespace().map(String::from);
        let tasks = ["", "a", "always", "never a"];
        for (run, skip, expected) in [
            ("", "", [true, true, true, false]),
            ("b,a", "", [false, true, true, true]),
            ("tagged", "", [false, true, true, false]),
            ("untagged", "", [true, false, true, false]),
            ("never", "always", [false, false, false, true]),
            ("", "all", [false, false, true, false]),
            ("", "tagged", [true, false, false, false]),
            ("", "untagged", [false, true, true, false]),
        ] {
            let filter = TagFilter::new(words(run), words(skip));
            let admitted = tasks.map(|tags| filter.admits(&words(tags).collect::<Vec<_>>()));
            assert_eq!(admitted, expected, "--tags {run} --skip-tags {skip}");
        }
    }
}
