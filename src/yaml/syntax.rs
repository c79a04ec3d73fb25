//! The only contact with the YAML parser: its events in our terms, and its errors in plain words.

use std::borrow::Cow;
use std::sync::Arc;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::MAX_DEPTH;
use crate::diagnostic::{Diagnostic, Place, Source};

pub(super) const QUOTE_HINT: &str = "a value that starts with `{{` needs quotes: \"{{ name }}\"";

/// Each costs a pass over the file. The next one is an error that names the cause.
const MAX_TIGHT_COMMENTS: usize = 32;

pub(super) enum Shape<'a> {
    Scalar { text: Cow<'a, str>, is_plain: bool },
    List,
    Map,
    Alias(usize),
}

/// The start of a node.
pub(super) struct Start<'a> {
    pub shape: Shape<'a>,
    pub place: Place,
    /// 0 for none.
    pub anchor: usize,
    /// In its short form: `!vault`, `!!str`.
    pub tag: Option<String>,
}

pub(super) struct Reader<'a> {
    source: &'a Arc<Source>,
    parser: Parser<'a, StrInput<'a>>,
}

fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    let options = granit_parser::options! {
        block_scalar_eof_without_line_feed: true,
        emit_comments: false,
    };
    Parser::new_from_str_with_options(text, options)
}

/// Ansible allows a comment right after a quote or bracket (`"x"#why`) and the parser does not, so
/// such comments become blanks of the same length.
pub(super) fn without_tight_comments(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    if !["\"#", "'#", "]#", "}#"].iter().any(|tight| text.contains(tight)) {
        return text;
    }
    for _ in 0..MAX_TIGHT_COMMENTS {
        let error = parser(&text).find_map(Result::err);
        let error = error.filter(|error| matches!(error.kind(), ErrorKind::CommentNotSeparated));
        let Some(start) = error.and_then(|error| error.marker().byte_offset()) else { break };
        let length = text[start..].find(['\n', '\r']).unwrap_or(text.len() - start);
        text.to_mut().replace_range(start..start + length, &" ".repeat(length));
    }
    text
}

impl<'a> Reader<'a> {
    /// `text` is the source's, after [`without_tight_comments`].
    pub fn new(source: &'a Arc<Source>, text: &'a str) -> Self {
        Self { source, parser: parser(text) }
    }

    /// The next node, or `None` at the end of the current list, mapping or file.
    pub fn next(&mut self) -> Result<Option<Start<'a>>, Diagnostic> {
        for event in self.parser.by_ref() {
            let (event, span) = event.map_err(|error| explain(&error, self.source))?;
            let (anchor, tag) = (event.anchor_id().unwrap_or(0), event.tag().map(short_form));
            let shape = match event {
                Event::Scalar { style: ScalarStyle::Plain { implicit: true, .. }, .. } => {
                    Shape::Scalar { text: "".into(), is_plain: true }
                }
                Event::Scalar { value, style, .. } => Shape::Scalar {
                    text: value,
                    is_plain: matches!(style, ScalarStyle::Plain { .. }),
                },
                Event::SequenceStart { .. } => Shape::List,
                Event::MappingStart { .. } => Shape::Map,
                Event::Alias { anchor_id, .. } => Shape::Alias(anchor_id),
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => break,
                _ => continue,
            };
            let place = self.source.at(span.byte_range().unwrap_or_default());
            // The parser takes it for part of the text, and so would misread the line in silence.
            if let Shape::Scalar { text, is_plain: true } = &shape
                && has_false_space(text)
                && self.source.text()[..place.span().start]
                    .trim_end_matches(' ')
                    .chars()
                    .next_back()
                    .is_none_or(|c| c == '\n')
            {
                return Err(false_space(&place));
            }
            return Ok(Some(Start { shape, place, anchor, tag }));
        }
        Ok(None)
    }
}

fn short_form(tag: &Tag) -> String {
    format!("{}{}", tag.handle(), tag.suffix()).replace("tag:yaml.org,2002:", "!!")
}

pub(super) fn too_deep(place: &Place) -> Diagnostic {
    let message = format!("lists and mappings nest deeper than the limit of {MAX_DEPTH}");
    Diagnostic::unparsable(message).at(place)
}

fn explain(error: &ScanError, source: &Arc<Source>) -> Diagnostic {
    let text = source.text();
    let at = text.floor_char_boundary(error.marker().byte_offset().unwrap_or(0));
    let place = source.at(at..at + 1);
    let line = text[text[..at].rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or("");
    let indentation = &line[..line.len() - line.trim_start().len()];
    let invalid = |why: &str| Diagnostic::unparsable(format!("invalid YAML: {why}")).at(&place);
    let plain = invalid(&error.info());
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => too_deep(&place),
        _ if indentation.contains('\t') => {
            invalid("this line is indented with a tab").with_hint("indent with spaces only")
        }
        _ if line.starts_with("```") => {
            invalid("this line is the fence of a Markdown code block").with_hint("remove it")
        }
        _ if has_false_space(line) => false_space(&place),
        _ if line.contains(": {{") || line.trim_start().starts_with("- {{") => {
            plain.with_hint(QUOTE_HINT)
        }
        // The parser would quote the character, which may be part of a secret.
        ErrorKind::UnexpectedCharacter { .. } => {
            invalid("this character is not allowed here").with_hint("put the value in quotes")
        }
        ErrorKind::UnknownAnchor => invalid("this alias has no anchor before it")
            .with_hint("if it is text that starts with `*`, put it in quotes"),
        ErrorKind::MappingValueNotAllowed => {
            plain.with_hint("check the indentation, and put a value that holds `: ` in quotes")
        }
        ErrorKind::UnknownQuotedScalarEscape => {
            plain.with_hint("double the backslash, or use single quotes")
        }
        _ => plain,
    }
}

/// Whether a line has a no-break space where YAML needs a real one: before its key, or after it.
fn has_false_space(line: &str) -> bool {
    let first_word = line.trim_start_matches(' ').split(' ').next().unwrap_or_default();
    first_word.starts_with('\u{a0}') || first_word.contains(":\u{a0}")
}

fn false_space(place: &Place) -> Diagnostic {
    Diagnostic::unparsable("invalid YAML: this line has a no-break space (U+00A0)")
        .at(place)
        .with_hint("replace it with an ordinary space")
}
