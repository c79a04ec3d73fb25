//! Turns a template into one that minijinja runs with Python's and Ansible's meaning.
//!
//! minijinja parses the text, and its tree is written out again with every variable, operator and
//! piece of output going through a filter of [`super::runtime`]:
//!
//! ```text
//! n={{ node.gpus + 1 }}
//! {{ "n="|_put }}{{ node|_var("node")|_get("gpus","node.gpus")|_op("+",1)|_put }}
//! ```
//!
//! Loops, scopes, macros, includes, inheritance and the step limit stay minijinja's.

mod expression;
mod literal;
mod statement;

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use minijinja::machinery::{self, Token, ast};
use minijinja::syntax::SyntaxConfig;

use super::fault::{Fault, Result};
use super::limits::with_stack;
use super::options::{HEADER, Syntax};
use crate::diagnostic::Place;
use crate::value::Key;

/// Where the text was written, which decides how it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// In YAML. Backslashes in the strings of `{{ }}` stand for themselves.
    Inline,
    File,
    /// Without braces.
    Expression,
}

/// A fault and the bytes of the template that it is about.
pub type Problem = (Fault, Range<usize>);

pub struct Compiled {
    pub text: Arc<str>,
    /// With the header applied.
    pub syntax: Syntax,
    /// Jinja drops a last newline, and Ansible puts it back.
    pub trailing_newlines: usize,
    /// What minijinja runs, or the syntax error.
    pub code: std::result::Result<String, Problem>,
    /// For offsets in `code`, in order, the bytes of `text` that they came from.
    origins: Vec<(usize, Range<usize>)>,
    /// Unknown filters, tests and lookups. They fail a rendering only if it reaches them.
    pub unsupported: Vec<Problem>,
    /// The templates that it includes by a fixed name.
    pub includes: Vec<String>,
    /// The variable and keys, if the whole template is `{{ a.b['c'] }}`.
    pub path: Option<Vec<Key>>,
}

impl Compiled {
    pub fn new(text: Arc<str>, form: Form, syntax: &Syntax) -> Self {
        let mut compiled = Self {
            trailing_newlines: match form {
                Form::Expression => 0,
                _ => text.len() - text.trim_end_matches('\n').len(),
            },
            text,
            syntax: syntax.clone(),
            code: Ok(String::new()),
            origins: Vec::new(),
            unsupported: Vec::new(),
            includes: Vec::new(),
            path: None,
        };
        compiled.code = with_stack(|| compiled.rewrite(form));
        compiled
    }

    fn rewrite(&mut self, form: Form) -> std::result::Result<String, Problem> {
        let text = Arc::clone(&self.text);
        let mut body = text.strip_prefix('\u{feff}').unwrap_or(&text);
        let mut header = Ok(());
        if let Some(rest) = body.strip_prefix(HEADER) {
            let settings;
            (settings, body) = rest.split_once('\n').unwrap_or((rest, ""));
            header = self.syntax.apply_header(settings);
        }
        let start = text.len() - body.len();
        let settings = header.and_then(|()| Ok((self.syntax.config()?, self.syntax.newline()?)));
        let (config, newline) = settings.map_err(|fault| (fault, 0..start.saturating_sub(1)))?;
        let unparsable = |error: minijinja::Error| {
            let range = error.range().unwrap_or(0..body.len());
            (error.into(), start + range.start..start + range.end)
        };

        let mut masked = literal::mask_escapes(body);
        if form != Form::Expression && body.contains("%}") {
            mask_closing_colons(&mut masked, config.clone());
        }
        let mut writer = Writer {
            compiled: self,
            body,
            start,
            masked: &masked,
            newline,
            form,
            code: String::new(),
            depth: 0,
            refusal: None,
            verbatim_strings: false,
            templated_strings: form == Form::Expression,
            extends: false,
            takes_any_arguments: false,
        };
        if form == Form::Expression {
            writer.output(&machinery::parse_expr(&masked).map_err(unparsable)?);
        } else {
            let tree = machinery::parse(&masked, "", config).map_err(unparsable)?;
            writer.template(&tree);
            if let ast::Stmt::Template(tree) = &tree
                && let [ast::Stmt::EmitExpr(only)] = &tree.children[..]
                && writer.refusal.is_none()
            {
                writer.compiled.path = expression::path(&only.expr);
            }
        }
        writer.refusal.map_or(Ok(writer.code), Err)
    }

    /// The bytes of the template that an offset in its code came from.
    pub fn origin(&self, offset: usize) -> Range<usize> {
        let after = self.origins.partition_point(|&(start, _)| start <= offset);
        let origin = self.origins.get(after.saturating_sub(1));
        origin.map_or(0..self.text.len(), |(_, range)| range.clone())
    }

    /// The place of some bytes of the template, which is written at `whole`. YAML's quoting and
    /// folding may have changed its text, and then the best there is may be the whole scalar.
    pub fn place(&self, range: Range<usize>, whole: &Place) -> Place {
        let written = &whole.source().text()[whole.span()];
        let start = written.find(&*self.text).map(|start| start + range.start).or_else(|| {
            let part = self.text.get(range.clone())?;
            written.find(part).filter(|&first| written.rfind(part) == Some(first))
        });
        match start.map(|start| whole.span().start + start) {
            Some(start) => whole.source().at(start..start + range.len()),
            None => whole.clone(),
        }
    }

    pub fn locate(&self, (fault, range): &Problem, whole: &Place) -> Fault {
        fault.clone().at(|| self.place(range.clone(), whole))
    }
}

/// Jinja allows Python's colon in `{% if ready: %}`, and minijinja does not.
fn mask_closing_colons(text: &mut String, config: SyntaxConfig) {
    let tokens = machinery::tokenize(text, false, config).map_while(|token| token.ok());
    let kinds = tokens.map(|(token, span)| {
        (matches!(token, Token::Colon).then_some(span), matches!(token, Token::BlockEnd))
    });
    let pairs = kinds.tuple_windows().filter_map(|((colon, _), (_, ends))| colon.filter(|_| ends));
    for colon in pairs.collect_vec() {
        text.replace_range(expression::range(colon), " ");
    }
}

struct Writer<'a> {
    compiled: &'a mut Compiled,
    /// The text after any header, which begins at `start`.
    body: &'a str,
    start: usize,
    /// What minijinja parsed: `body` with some letters changed.
    masked: &'a str,
    newline: &'static str,
    form: Form,
    code: String,
    depth: usize,
    refusal: Option<Problem>,
    verbatim_strings: bool,
    /// Ansible renders `'{{ a }}'` in a condition and in a lookup's arguments.
    templated_strings: bool,
    extends: bool,
    /// Whether the current macro mentions `varargs` or `kwargs`.
    takes_any_arguments: bool,
}

impl Writer<'_> {
    fn write(&mut self, code: &str) {
        self.code += code;
    }

    fn string(&mut self, text: &str) {
        self.code += &format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""));
    }

    fn absolute(&self, range: &Range<usize>) -> Range<usize> {
        self.start + range.start..self.start + range.end
    }

    /// Writes `|name`, so that an error from it points at `origin`.
    fn pipe(&mut self, name: &str, origin: &Range<usize>) {
        let origin = self.absolute(origin);
        self.compiled.origins.push((self.code.len(), origin));
        self.write("|");
        self.write(name);
    }

    fn require<T>(&mut self, found: Result<T>, origin: &Range<usize>) {
        if let Err(fault) = found {
            let origin = self.absolute(origin);
            self.compiled.unsupported.push((fault, origin));
        }
    }
}
