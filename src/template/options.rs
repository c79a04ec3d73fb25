//! Settings for a run, and for one template file.

/// Settings for a whole run.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The `password` lookup writes no file. A password that does not exist yet is unknown.
    pub dry: bool,
    /// ansible.cfg's `ansible_managed`.
    pub ansible_managed: Option<String>,
}

/// The template module's options. A `#jinja2:` first line overrides them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FileOptions {
    pub syntax: Syntax,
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
