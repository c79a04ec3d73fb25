//! The facts that one text names. `None` means that it could read any.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::modules::is_separable_fact;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// The words that lead to facts, each with what must follow it for the fact to be known.
static WORDS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?x) \b(?:
            ansible_facts (?: ['"]\] )? (?: \. (?<key> \w+ ) | \[['"] (?<quoted> \w+ ) ['"]\] )
          | (?<name> ansible_\w* )
          | (?<hostvars> hostvars \b )
          | (?: lookup | query | q ) \s* \( \s* (?: ['"] (?<lookup> [\w.]+ ) ['"] \s* [,)] )?
          | (?: vars | module_setup | gather_subset ) \b
        )"#,
    )
});

/// What follows `hostvars` if it reads one variable by its name, and calls no method.
static ONE_VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?x) ^ (?: \.\w+ | \[ [^\[\]]* (?: \[ [^\[\]]* \] [^\[\]]* )* \] )
            (?: \.\w+ \s* (?: $ | [^\w\s(] | \s\w ) | \[ ['"] \w+ ['"] \] )"#,
    )
});

/// Whatever the delimiters, a template needs one of these words to bring in another.
static BRINGS_IN: LazyLock<Regex> = LazyLock::new(|| regex(r"\b(include|import|extends)\b"));

/// The usual variables that only look like facts.
static NOT_A_FACT: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        "^ansible_(become(_.*)?|check_mode|connection|diff_mode|failed_.*|host|limit|loop(_var)?|\
         managed|play_.*|port|python_interpreter|run_tags|skip_tags|user|verbosity|version)$",
    )
});

/// A lookup that runs a program on the laptop.
static RUNS_PROGRAM: LazyLock<Regex> = LazyLock::new(|| regex(r#"['".](pipe|lines)['"]"#));

pub fn facts_in(text: &str) -> Option<Vec<String>> {
    if BRINGS_IN.is_match(text) {
        return None;
    }
    let mut facts = Vec::new();
    for found in WORDS.captures_iter(text) {
        facts.extend(fact_of(&found, text)?);
    }
    facts.iter().all(|fact| is_separable_fact(fact)).then_some(facts)
}

/// `Some(None)` for a word that turns out to read no fact by itself.
fn fact_of(found: &Captures, text: &str) -> Option<Option<String>> {
    let part = |name| found.name(name).map(|part| part.as_str());
    if let Some(key) = part("key").or(part("quoted")) {
        Some(Some(format!("ansible_{}", key.trim_start_matches("ansible_"))))
    } else if let Some(name) = part("name") {
        Some((!NOT_A_FACT.is_match(name)).then(|| name.into()))
    } else if let Some(word) = found.name("hostvars") {
        ONE_VARIABLE.is_match(&text[word.end()..]).then_some(None)
    } else {
        // Without a lookup's name, this is a computed one or a word for many variables.
        part("lookup").filter(|lookup| !reads_any_variable(lookup)).map(|_| None)
    }
}

pub fn reads_any_variable(lookup: &str) -> bool {
    matches!(lookup.rsplit('.').next(), Some("template" | "vars" | "varnames"))
}

pub fn runs_program(text: &str) -> bool {
    RUNS_PROGRAM.is_match(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_names_its_facts_or_may_read_any() {
        for (text, expected) in [
            ("ansible_host ~ ansible_fqdn ~ lookup('env', 'HOME')", Some("ansible_fqdn")),
            ("hostvars[groups['a'][0]]['ansible_facts']['kernel']", Some("ansible_kernel")),
            ("ansible_facts.ansible_local.site or hostvars[a].gpus", Some("ansible_local")),
            ("ansible_facts['processor%s' % kind]", None),
            ("ansible_facts.items()", None),
            ("hostvars[a].items ()", None),
            ("hostvars[a] | to_json", None),
            ("ansible_loopback0", None),
            ("q(kind, name)", None),
            ("{% from 'macros.j2' import line %}", None),
        ] {
            assert_eq!(facts_in(text).map(|it| it.join(" ")).as_deref(), expected, "{text}");
        }
    }
}
