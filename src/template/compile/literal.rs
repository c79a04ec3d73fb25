//! String literals, read by Python's rules from the template's own text.

/// The same text, with the escapes that minijinja could refuse (`'C:\users'`) made harmless.
pub fn mask_escapes(text: &str) -> String {
    let mut escaped = false;
    let mask = |character| {
        let masked = escaped && matches!(character, 'u' | 'x' | '0'..='7');
        escaped = !escaped && character == '\\';
        if masked { 'n' } else { character }
    };
    text.chars().map(mask).collect()
}

/// The value of one or more adjacent literals, quotes included.
pub fn read(mut spelled: &str, verbatim: bool) -> String {
    let mut value = String::new();
    let mut quote = None;
    while let Some(character) = spelled.chars().next() {
        spelled = &spelled[character.len_utf8()..];
        match quote {
            None => quote = Some(character).filter(|_| !character.is_whitespace()),
            Some(quote_mark) if character == quote_mark => quote = None,
            Some(_) if character == '\\' => {
                spelled = &spelled[escape(spelled, verbatim, &mut value)..]
            }
            Some(_) => value.push(character),
        }
    }
    value
}

/// Appends the escape that `rest` begins with, after its backslash, and returns its length.
fn escape(rest: &str, verbatim: bool, value: &mut String) -> usize {
    let Some(first) = rest.chars().next() else { return 0 };
    let number = |digits: std::ops::Range<usize>, radix| {
        let code = u32::from_str_radix(rest.get(digits.clone())?, radix).ok()?;
        Some((char::from_u32(code)?, digits.end))
    };
    let known = match first {
        _ if verbatim => None,
        '\n' => return 1,
        '\\' | '\'' | '"' => Some((first, 1)),
        'a' => Some(('\x07', 1)),
        'b' => Some(('\x08', 1)),
        'f' => Some(('\x0c', 1)),
        'n' => Some(('\n', 1)),
        'r' => Some(('\r', 1)),
        't' => Some(('\t', 1)),
        'v' => Some(('\x0b', 1)),
        'x' => number(1..3, 16),
        'u' => number(1..5, 16),
        'U' => number(1..9, 16),
        '0'..='7' => (1..=3).rev().find_map(|length| number(0..length, 8)),
        _ => None,
    };
    let (character, length) = known.unwrap_or_else(|| {
        value.push('\\');
        (first, first.len_utf8())
    });
    value.push(character);
    length
}

pub fn with_newlines(text: &str, newline: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\n', newline)
}
