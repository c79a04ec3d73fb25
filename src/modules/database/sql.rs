//! Puts text into SQL, and reads it from the client's output.

/// A string literal, for a session that began with [`PLAIN_MODE`].
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', "''").replace('\0', r"\0"))
}

/// Fixes how literals and names are read and shown, whatever the server's `sql_mode`.
pub const PLAIN_MODE: &str = "SET SESSION sql_mode = '', sql_quote_show_create = 1;\n";

pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// Undoes the escapes of the client's batch mode.
pub fn cell(text: &str) -> String {
    let unescape = |part: &str| part.replace(r"\n", "\n").replace(r"\t", "\t").replace(r"\0", "\0");
    itertools::join(text.split(r"\\").map(unescape), "\\")
}

/// Splits at a separator where it is outside of backticks and parentheses.
pub fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut depth, mut is_quoted) = (Vec::new(), 0, 0, false);
    for (index, c) in text.char_indices() {
        match c {
            '`' => is_quoted = !is_quoted,
            _ if is_quoted || index < start => {}
            '(' => depth += 1,
            ')' => depth -= 1,
            _ if depth == 0 && text[index..].starts_with(separator) => {
                parts.push(&text[start..index]);
                start = index + separator.len();
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}
