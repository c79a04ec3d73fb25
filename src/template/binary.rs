//! Bytes that are not UTF-8, carried through templates as text.
//!
//! Roles copy the munge key with `content: "{{ slurped.content | b64decode }}"`. Python gives each
//! stray byte a character of its own, and so does this: one of the last private-use characters.

use std::borrow::Cow;

/// Stands for the byte 0. Only bytes from 0x80 on need a stand-in.
const ZERO: u32 = 0x10_ff00;

fn byte_of(character: char) -> Option<u8> {
    u8::try_from(u32::from(character).checked_sub(ZERO)?).ok().filter(|byte| !byte.is_ascii())
}

/// Any bytes as text, from which [`bytes_of`] gives them back.
pub fn text_of(bytes: &[u8]) -> String {
    let stand_in = |byte: &u8| char::from_u32(ZERO + u32::from(*byte));
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match byte_of(character) {
                Some(_) => {
                    text.extend(character.to_string().as_bytes().iter().filter_map(stand_in))
                }
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(stand_in));
    }
    text
}

/// The bytes to write to a file for the result of a template.
pub fn bytes_of(text: &str) -> Cow<'_, [u8]> {
    if text.is_ascii() {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match byte_of(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_survive_being_text() {
        let every_byte: Vec<u8> = (0..=255).collect();
        for bytes in [&every_byte[..], "münge \u{10ff80}".as_bytes(), b"\xf4\x8f\xbe"] {
            assert_eq!(bytes_of(&text_of(bytes)), bytes);
        }
    }
}
