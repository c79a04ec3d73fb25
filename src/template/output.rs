//! What a template, a macro or a block writes. As in Ansible, a single value keeps its type.

use super::fault::Result;
use super::limits::check_text;
use super::object::{IntoObj, Obj, View, known, view};

#[derive(Default)]
pub enum Output {
    #[default]
    Empty,
    One(Obj),
    Text(String),
}

impl Output {
    pub fn put(&mut self, value: &Obj) -> Result<()> {
        match (&mut *self, view(value)?) {
            (_, View::None) => {}
            (Self::Empty, _) => *self = Self::One(value.clone()),
            (Self::One(first), _) => {
                let mut text = String::new();
                append(&mut text, first).and_then(|()| append(&mut text, value))?;
                *self = Self::Text(text);
            }
            (Self::Text(text), _) => append(text, value)?,
        }
        Ok(())
    }

    pub fn into_value(self) -> Obj {
        match self {
            Self::Empty => ().obj(),
            Self::One(value) => value,
            Self::Text(text) => text.obj(),
        }
    }
}

fn append(text: &mut String, value: &Obj) -> Result<()> {
    match view(value)? {
        View::Str(more) => *text += more,
        View::Omit => {}
        _ => *text += &known(value)?.to_string(),
    }
    check_text(text.len())
}

/// Gives text as many final newlines as its template had.
pub fn restore_newlines(value: Obj, wanted: usize, newline: &str) -> Obj {
    let Some(text) = value.as_str() else { return value };
    let ending = &text[text.trim_end_matches(['\r', '\n']).len()..];
    match wanted.saturating_sub(ending.replace("\r\n", "\n").len()) {
        0 => value,
        missing => (text.to_owned() + &newline.repeat(missing)).obj(),
    }
}
