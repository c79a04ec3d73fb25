//! Ansible's one-line arguments: `dest=/etc/motd content="a b"`, and command lines with options.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

pub struct Words {
    pub spans: Vec<Range<usize>>,
    /// False if a quote or a template is still open at the end.
    pub balanced: bool,
}

/// Splits at white space that is outside quotes and templates.
pub fn split(text: &str) -> Words {
    let bytes = text.as_bytes();
    let (mut spans, mut start) = (Vec::new(), None);
    let (mut quote, mut depth) = (None, 0_usize);
    let mut at = 0;
    while at < bytes.len() {
        if bytes[at].is_ascii_whitespace() && quote.is_none() && depth == 0 {
            spans.extend(start.take().map(|start| start..at));
            at += 1;
            continue;
        }
        start.get_or_insert(at);
        at += match bytes[at..] {
            [b'\\', b'"' | b'\'' | b'\\', ..] => 2,
            [b'{', b'{' | b'%' | b'#', ..] => {
                depth += 1;
                2
            }
            [b'}' | b'%' | b'#', b'}', ..] if depth > 0 => {
                depth -= 1;
                2
            }
            [mark @ (b'"' | b'\''), ..] if depth == 0 => {
                quote = match quote {
                    None => Some(mark),
                    open => open.filter(|&open| open != mark),
                };
                1
            }
            _ => 1,
        };
    }
    spans.extend(start.map(|start| start..bytes.len()));
    Words { spans, balanced: quote.is_none() && depth == 0 }
}

/// The name and the value of a `name=value` word, without its quotes and escapes.
pub fn pair(word: &str) -> Option<(&str, String)> {
    let (name, value) = word.split_once('=')?;
    // An `=` in a template or in quotes is part of a bare word.
    let is_inside = name.matches("{{").count() > name.matches("}}").count()
        || name.contains("{%")
        || name.contains(['"', '\'']);
    if name.is_empty() || name.ends_with('\\') || is_inside {
        return None;
    }
    let value = unescape(value);
    let unquoted = ['"', '\''].into_iter().find_map(|q| value.strip_prefix(q)?.strip_suffix(q));
    Some((name, unquoted.unwrap_or(&value).to_owned()))
}

fn unescape(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\\(x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|[\\'"abfnrtv])"#)
            .expect("a valid pattern")
    });
    let character = |escape: &str| match escape {
        "a" => Some('\x07'),
        "b" => Some('\x08'),
        "f" => Some('\x0c'),
        "n" => Some('\n'),
        "r" => Some('\r'),
        "t" => Some('\t'),
        "v" => Some('\x0b'),
        "\\" | "'" | "\"" => escape.chars().next(),
        _ => char::from_u32(u32::from_str_radix(&escape[1..], 16).ok()?),
    };
    let replace =
        |found: &Captures| character(&found[1]).map_or_else(|| found[0].to_owned(), String::from);
    ESCAPE.replace_all(text, replace).into_owned()
}

/// One line of arguments, taken apart.
#[derive(Debug, Default, PartialEq)]
pub struct Line {
    pub pairs: Vec<(String, String)>,
    /// The words that are no pair, with the spacing between them as it was typed.
    pub rest: String,
    pub balanced: bool,
}

/// For a command line, `options` are the only names that make a pair: any other `a=b` is its own.
pub fn parse(text: &str, options: Option<&[&str]>) -> Line {
    let Words { spans, balanced } = split(text);
    let mut line = Line { balanced, ..Line::default() };
    let (mut end, mut continued) = (0, false);
    for span in spans {
        let (gap, word) = (&text[end..span.start], &text[span.clone()]);
        end = span.end;
        if word == "\\" && text[end..].starts_with('\n') {
            continued = true;
            continue;
        }
        let gap = if std::mem::take(&mut continued) { " " } else { gap };
        match pair(word).filter(|(name, _)| options.is_none_or(|known| known.contains(name))) {
            Some((name, value)) => {
                line.pairs.push((name.into(), value));
                if gap.contains('\n') && !line.rest.is_empty() {
                    line.rest.push('\n');
                }
            }
            None if line.rest.is_empty() => line.rest += word,
            None => line.rest.extend([gap, word]),
        }
    }
    // A here-document needs the newline after its last line.
    if options.is_some() && !line.rest.is_empty() && text[end..].contains('\n') {
        line.rest.push('\n');
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str, is_command: bool) -> String {
        let Line { pairs, rest, .. } = parse(text, is_command.then_some(&["chdir", "creates"]));
        let pairs = pairs.iter().map(|(name, value)| format!("{name}=<{value}> "));
        pairs.collect::<String>() + &rest
    }

    #[test]
    fn pairs_keep_quoted_text_and_templates_whole() {
        for (text, expected) in [
            (r#"a=1  b="x y=z\n" c='it''s'"#, "a=<1> b=<x y=z\n> c=<it''s> "),
            ("a={{ x | default('p q') }}/y b=", "a=<{{ x | default('p q') }}/y> b=<> "),
            (r#"a="say \"hi there\"" é=ü"#, "a=<say \"hi there\"> é=<ü> "),
            (r#"msg="{{ "a b" }} c""#, "msg=<{{ \"a b\" }} c> "),
            (r"regexp=^\s*x\.y", r"regexp=<^\s*x\.y> "),
            ("{{ 'a' if x == 1 else 'b' }}.yml", "{{ 'a' if x == 1 else 'b' }}.yml"),
            ("{{ kind }}_done=1", "{{ kind }}_done=<1> "),
        ] {
            assert_eq!(shown(text, false), expected, "{text}");
        }
    }

    #[test]
    fn a_command_loses_only_its_options() {
        for (text, expected) in [
            ("chdir=/opt make  CC=gcc creates=a", "chdir=</opt> creates=<a> make  CC=gcc"),
            ("echo 'x chdir=/y' ${#list}", "echo 'x chdir=/y' ${#list}"),
            ("cat <<E\n  a\n\nE\n", "cat <<E\n  a\n\nE\n"),
            ("make \\\n  install", "make install"),
            ("# don't\nls  -l", "# don't\nls  -l"),
        ] {
            assert_eq!(shown(text, true), expected, "{text}");
        }
    }
}
