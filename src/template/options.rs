//! Settings for a run, and for one template file.

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use regex::Regex;

use super::fault::{Fault, Result, fail};
use crate::pending::PendingFiles;

pub(super) const HEADER: &str = "#jinja2:";

/// Settings for a whole run.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The `password` lookup writes no file. A password that does not exist yet is unknown.
    pub dry: bool,
    /// ansible.cfg's `ansible_managed`.
    pub ansible_managed: Option<String>,
    pub pending_files: PendingFiles,
}

/// The template module's options. A `#jinja2:` first line overrides them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FileOptions {
    pub syntax: Syntax,
    /// `template_path`: the name as the task gives it. Without one, it is the whole path.
    pub src: Option<String>,
    /// `template_destpath`.
    pub dest: Option<String>,
}

/// How a template's text is read. The fields have the names of Jinja's settings.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Syntax {
    pub trim_blocks: bool,
    pub lstrip_blocks: bool,
    /// The line ending of the result, as real characters or spelled with backslashes.
    pub newline_sequence: String,
    pub block_start_string: String,
    pub block_end_string: String,
    pub variable_start_string: String,
    pub variable_end_string: String,
    pub comment_start_string: String,
    pub comment_end_string: String,
    pub line_statement_prefix: Option<String>,
    pub line_comment_prefix: Option<String>,
    pub keep_trailing_newline: bool,
}

impl Default for Syntax {
    fn default() -> Self {
        Self {
            trim_blocks: true,
            lstrip_blocks: false,
            newline_sequence: "\n".into(),
            block_start_string: "{%".into(),
            block_end_string: "%}".into(),
            variable_start_string: "{{".into(),
            variable_end_string: "}}".into(),
            comment_start_string: "{#".into(),
            comment_end_string: "#}".into(),
            line_statement_prefix: None,
            line_comment_prefix: None,
            keep_trailing_newline: false,
        }
    }
}

impl Syntax {
    pub(super) fn newline(&self) -> Result<&'static str> {
        match self.newline_sequence.as_str() {
            "\n" | r"\n" => Ok("\n"),
            "\r" | r"\r" => Ok("\r"),
            "\r\n" | r"\r\n" => Ok("\r\n"),
            _ => fail!(r"`newline_sequence` must be \n, \r or \r\n"),
        }
    }

    /// Whether `text` needs rendering at all.
    pub(super) fn is_used_in(&self, text: &str) -> bool {
        let tags =
            [&self.block_start_string, &self.variable_start_string, &self.comment_start_string];
        let lines = self.line_statement_prefix.iter().chain(&self.line_comment_prefix);
        text.starts_with(HEADER) || tags.into_iter().chain(lines).any(|start| text.contains(start))
    }

    /// Applies the settings that follow `#jinja2:`.
    pub(super) fn apply_header(&mut self, mut settings: &str) -> Result<()> {
        static SETTING: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"^\s*(\w+)\s*:\s*(?:'([^']*)'|"([^"]*)"|(\w+))\s*(?:,\s*|$)"#)
                .expect("a valid pattern")
        });
        while !settings.trim().is_empty() {
            let Some(found) = SETTING.captures(settings) else {
                fail!("expected `name: value` pairs after `{HEADER}`");
            };
            let (whole, [name, value]) = found.extract();
            self.set(name, value)?;
            settings = &settings[whole.len()..];
        }
        Ok(())
    }

    pub(super) fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let flag = || match value.to_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(Fault::new(format!("`{name}` must be True or False"))),
        };
        let prefix = || (value != "None").then(|| value.to_owned());
        match name {
            "trim_blocks" => self.trim_blocks = flag()?,
            "lstrip_blocks" => self.lstrip_blocks = flag()?,
            "keep_trailing_newline" => self.keep_trailing_newline = flag()?,
            "newline_sequence" => self.newline_sequence = value.into(),
            "block_start_string" => self.block_start_string = value.into(),
            "block_end_string" => self.block_end_string = value.into(),
            "variable_start_string" => self.variable_start_string = value.into(),
            "variable_end_string" => self.variable_end_string = value.into(),
            "comment_start_string" => self.comment_start_string = value.into(),
            "comment_end_string" => self.comment_end_string = value.into(),
            "line_statement_prefix" => self.line_statement_prefix = prefix(),
            "line_comment_prefix" => self.line_comment_prefix = prefix(),
            _ => fail!("`{name}` is not a Jinja setting"),
        }
        Ok(())
    }

    pub(super) fn config(&self) -> Result<SyntaxConfig> {
        let mut config = SyntaxConfig::builder();
        config
            .trim_blocks(self.trim_blocks)
            .lstrip_blocks(self.lstrip_blocks)
            .keep_trailing_newline(self.keep_trailing_newline)
            .block_delimiters(self.block_start_string.clone(), self.block_end_string.clone())
            .variable_delimiters(
                self.variable_start_string.clone(),
                self.variable_end_string.clone(),
            )
            .comment_delimiters(self.comment_start_string.clone(), self.comment_end_string.clone());
        if let Some(prefix) = &self.line_statement_prefix {
            config.line_statement_prefix(prefix.clone());
        }
        if let Some(prefix) = &self.line_comment_prefix {
            config.line_comment_prefix(prefix.clone());
        }
        Ok(config.build()?)
    }
}
