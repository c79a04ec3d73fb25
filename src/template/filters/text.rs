//! Filters that lay text out.

use itertools::Itertools;

use crate::template::call::{Builtin, Call, builtins};
use crate::template::fault::{Result, fail};
use crate::template::limits::check_text;
use crate::template::methods::{Side, pad, replace, split, split_lines, strip};
use crate::template::object::{Entries, IntoObj, List, View, printf, view};

pub static FILTERS: &[Builtin] = builtins! {
    "string" ("") => |c| c.text(),
    "lower" ("") => |c| Ok(c.text()?.to_lowercase()),
    "upper" ("") => |c| Ok(c.text()?.to_uppercase()),
    "capitalize" ("") => |c| Ok(capitalize_after(&c.text()?, |_| false)),
    "title" ("") => |c| {
        Ok(capitalize_after(&c.text()?, |it| it.is_whitespace() || "-({[<".contains(it)))
    },
    "trim" ("chars") => |c| strip(c, Side::Both),
    "replace" ("old new count") => replace,
    "split" ("sep maxsplit") => |c| split(c, Side::Left),
    "center" ("width") => |c| pad(c, Side::Both),
    "format" ("* **") => |c| {
        let named = c.arguments.named.iter().map(|(name, it)| (name.as_str().into(), it.clone()));
        let values = match c.arguments.named.is_empty() {
            true => List::tuple(c.rest().to_vec()).obj(),
            false => named.collect::<Entries>().obj(),
        };
        printf(&c.text()?, &values)
    },
    "quote" ("") => |c| Ok(if c.input.is_none() { quote("") } else { quote(&c.text()?) }),
    "indent" ("width first blank") => indent,
    "truncate" ("length killwords end leeway") => truncate,
    "wordcount" ("") => |c| {
        let text = c.text()?;
        let words = text.split(|it: char| !it.is_alphanumeric() && it != '_');
        Ok(words.filter(|word| !word.is_empty()).count())
    },
    "wordwrap" ("width break_long_words wrapstring break_on_hyphens") => wordwrap,
    "comment" ("style * newline beginning prefix prefix_count decoration postfix postfix_count end")
        => comment,
};

/// Lower case, except at the start and after each character that `starts_word`.
pub fn capitalize_after(text: &str, starts_word: impl Fn(char) -> bool) -> String {
    let mut result = String::new();
    let mut is_first = true;
    for character in text.chars() {
        match is_first {
            true => result.extend(character.to_uppercase()),
            false => result.extend(character.to_lowercase()),
        }
        is_first = starts_word(character);
    }
    result
}

/// As Python's `shlex.quote` spells it, since the result may end up in a file.
fn quote(text: &str) -> String {
    let is_safe = |it: char| it.is_ascii_alphanumeric() || "_@%+=:,./-".contains(it);
    match !text.is_empty() && text.chars().all(is_safe) {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r#"'"'"'"#)),
    }
}

fn indent(call: &Call) -> Result<String> {
    let text = call.text()? + "\n";
    let (width, unit) = match call.given("width").map(view).transpose()? {
        Some(View::Str(unit)) => (1, unit),
        _ => (call.size_or("width", 4)?, " "),
    };
    let lines = split_lines(&text, false);
    check_text(width.saturating_mul(unit.len() * lines.len()))?;
    let (margin, first, blank) = (unit.repeat(width), call.flag("first")?, call.flag("blank")?);
    let mut lines = lines.into_iter().enumerate().map(|(index, line)| {
        let is_indented = if index == 0 { first } else { blank || !line.is_empty() };
        if is_indented { format!("{margin}{line}") } else { line.into() }
    });
    Ok(lines.join("\n"))
}

fn truncate(call: &Call) -> Result<String> {
    let (text, end) = (call.text()?, call.text_or("end", "...")?);
    let length = call.size_or("length", 255)?;
    let Some(room) = length.checked_sub(end.chars().count()) else {
        fail!("the length is shorter than the ending");
    };
    if text.chars().count() <= length + call.size_or("leeway", 5)? {
        return Ok(text.into());
    }
    let kept: String = text.chars().take(room).collect();
    let whole_words = kept.rsplit_once(' ').map_or(&*kept, |(words, _)| words);
    Ok(format!("{}{end}", if call.flag("killwords")? { &kept } else { whole_words }))
}

fn wordwrap(call: &Call) -> Result<String> {
    let width = call.size_or("width", 79)?.max(1);
    let (cut_words, at_hyphens) =
        (call.flag_or("break_long_words", true)?, call.flag_or("break_on_hyphens", true)?);
    let mut lines = Vec::new();
    for paragraph in split_lines(&call.text()?, false) {
        let characters = paragraph.chars().collect_vec();
        let pieces = characters.chunk_by(|&a, &b| {
            a.is_whitespace() == b.is_whitespace() && !(at_hyphens && a == '-' && b.is_alphabetic())
        });
        let mut line: Vec<char> = Vec::new();
        let mut wrapped = Vec::new();
        for mut piece in pieces {
            while line.len() + piece.len() > width && !piece.is_empty() {
                if piece.len() > width && cut_words {
                    let head;
                    (head, piece) = piece.split_at(width.saturating_sub(line.len()));
                    line.extend(head);
                } else if line.is_empty() {
                    break;
                }
                wrapped.push(String::from_iter(line.drain(..)));
                piece = if piece[0].is_whitespace() { &[] } else { piece };
            }
            line.extend(piece);
        }
        wrapped.extend(
            Some(String::from_iter(line)).filter(|it| !it.is_empty() || wrapped.is_empty()),
        );
        lines.extend(wrapped.iter().map(|line| line.trim_end().obj()));
    }
    crate::template::object::join(&lines, &call.text_or("wrapstring", "\n")?)
}

fn comment(call: &Call) -> Result<String> {
    let (beginning, decoration, end) = match &*call.text_or("style", "plain")? {
        "plain" => ("", "# ", ""),
        "erlang" => ("", "% ", ""),
        "c" => ("", "// ", ""),
        "cblock" => ("/*", " * ", " */"),
        "xml" => ("<!--", " - ", "-->"),
        _ => fail!("the style must be `plain`, `erlang`, `c`, `cblock` or `xml`"),
    };
    let (newline, decoration) =
        (call.text_or("newline", "\n")?, call.text_or("decoration", decoration)?);
    let bare = decoration.trim_end();
    let border = |name, count| -> Result<_> {
        let (line, count) = (call.text_or(name, bare)?, call.size_or(count, 1)?);
        check_text(count.saturating_mul(line.len() + 1))?;
        Ok(vec![line.into_owned(); count])
    };
    let text = call.text()?;
    let body = text.split(&*newline).with_position().map(|(position, line)| {
        match line.is_empty() && !position.is_last {
            true => bare.to_owned(),
            false => format!("{decoration}{line}"),
        }
    });
    let above = border("prefix", "prefix_count")?.into_iter().filter(|line| !line.is_empty());
    let above = above.map(|line| if line == newline { String::new() } else { line });
    let edge = |name, default| -> Result<_> {
        Ok(Some(call.text_or(name, default)?.into_owned()).filter(|line| !line.is_empty()))
    };
    let below = border("postfix", "postfix_count")?;
    let (first, last) = (edge("beginning", beginning)?, edge("end", end)?);
    Ok(itertools::chain!(first, above, body, below, last).join(&newline))
}
