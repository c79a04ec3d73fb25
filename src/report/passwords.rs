//! Finds values that look like passwords by their key. A file that does not parse, or the old
//! content of one on a host, holds secrets that nothing has concealed.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::secret::MASK;

pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns are valid")
}

static SECRET_KEY: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i-u)pass|secret|token|authtok|credential|(munge|private|api|access|jwt)[_.-]?key|pw$")
});
static PUBLIC_KEY: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i-u)(file|path|dir|bypass|passthrough|passed)$"));
static KEY: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"([A-Za-z0-9_.-]+)["']?[ \t]*([:=]?)[ \t]*"#));
/// One word as a shell reads it. A quote that is never closed runs to the end.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"^("(\\.|[^"])*"?|'[^']*'?|\\.|[^ \t"'])+"#));
/// A switch, a variable's name, the head of a YAML block or nsswitch.conf's `passwd:` sources.
static PUBLIC_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r#"(?i-u)^["']?(yes|no|true|false|null|\{\{ *[a-z_][\w.]* *\}\}|(!vault *)?[|>][-+]?"#,
        r#"|(files|compat)( +\w+)*)?["']?$"#
    ))
});

pub fn is_key(key: &str) -> bool {
    SECRET_KEY.is_match(key) && !PUBLIC_KEY.is_match(key)
}

/// Masks the values in `key=value` and `key: value`.
pub fn mask(line: &str) -> String {
    replace(line, &find(line, false))
}

pub fn replace(line: &str, values: &[Range<usize>]) -> String {
    let mut masked = String::new();
    let mut copied = 0;
    for value in values {
        masked += &line[copied..value.start];
        masked += MASK;
        copied = value.end;
    }
    masked + &line[copied..]
}

/// The passwords on a line that may be mistyped, given the text `above` it: the separator may be
/// missing, and the key may be on an outer line.
pub fn find_in_source(line: &str, above: &str) -> Vec<Range<usize>> {
    let indent_of = |line: &str| line.len() - line.trim_start_matches([' ', '\t', '-']).len();
    let mut indent = indent_of(line);
    for outer in above.lines().rev().filter(|outer| !outer.trim().is_empty()) {
        if indent == 0 {
            break;
        }
        if indent_of(outer) < indent && !outer.trim_start().starts_with('#') {
            indent = indent_of(outer);
            if KEY.captures(outer).is_some_and(|key| &key[2] == ":" && is_key(&key[1])) {
                let content = indent_of(line)..line.len();
                return vec![content];
            }
        }
    }
    find(line, true)
}

fn find(line: &str, may_lack_separator: bool) -> Vec<Range<usize>> {
    let mut values = Vec::new();
    let mut from = 0;
    let mut is_first = true;
    while let Some(key) = KEY.captures_at(line, from) {
        from = key.get_match().end();
        let rest = line[from..].trim_end();
        let value = match &key[2] {
            _ if !is_key(&key[1]) => "",
            "=" if !is_first => WORD.find(rest).map_or("", |word| word.as_str()),
            "" if !(is_first && may_lack_separator) => "",
            _ => rest,
        };
        if !value.is_empty() && !PUBLIC_VALUE.is_match(value) {
            values.push(from..from + value.len());
            from += value.len();
        }
        is_first &= &key[1] == "-";
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_masked_by_their_key() {
        for (line, shown) in [
            ("StoragePass=two words", "StoragePass=********"),
            ("  - munge_key: QUJD # old", "  - munge_key: ********"),
            ("db ansible_password='a b' port=22", "db ansible_password=******** port=22"),
            ("db ansible_password=\"a b port=22", "db ansible_password=********"),
            (r#"{"user": "a", "api_token": "t"}"#, r#"{"user": "a", "api_token": ********"#),
            ("mysql --password=pä --host=db", "mysql --password=******** --host=db"),
            ("pass: \"{{ x | default('y') }}\"", "pass: ********"),
        ] {
            assert_eq!(mask(line), shown);
        }
    }

    #[test]
    fn what_is_plainly_no_password_stays() {
        for line in [
            "db_password: \"{{ vault_db_password }}\"",
            "vault_password_file = ~/.pass",
            "PasswordAuthentication no",
            "password requisite pam_deny.so",
            "passwd:   files systemd sss",
            "name: Set the password",
            "munge_key: !vault |",
        ] {
            assert_eq!(mask(line), line);
        }
    }

    #[test]
    fn a_mistyped_line_is_masked_too() {
        let shown = |line, above| replace(line, &find_in_source(line, above));
        assert_eq!(shown("db_password \"abc\"", ""), "db_password ********");
        assert_eq!(shown("    QUJD", "a:\n  munge_key: |\n    REVG\n\n"), "    ********");
        assert_eq!(shown("- abc", "passwords:\n"), "- ********");
        assert_eq!(shown("  port: x", "a:\n  munge_key: |\n    REVG\n"), "  port: x");
    }
}
