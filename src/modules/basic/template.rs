//! The `template` module.

use anyhow::Result;
use serde::Deserialize;

use super::copy::{Destination, Item};
use crate::host::{Body, Observed, Probe};
use crate::modules::common::{Source, file_name, find_local, only_utf8};
use crate::modules::{Decision, Laptop, Module};
use crate::template::{FileOptions, Syntax, bytes_of};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Template {
    src: String,
    trim_blocks: Option<bool>,
    lstrip_blocks: Option<bool>,
    newline_sequence: Option<String>,
    block_start_string: Option<String>,
    block_end_string: Option<String>,
    variable_start_string: Option<String>,
    variable_end_string: Option<String>,
    comment_start_string: Option<String>,
    comment_end_string: Option<String>,
    /// Only UTF-8.
    output_encoding: Option<String>,
    #[serde(rename = "..destination")]
    destination: Destination,
    #[serde(skip)]
    rendered: Item,
}

impl Template {
    fn syntax(&self) -> Syntax {
        let mut syntax = Syntax::default();
        syntax.trim_blocks = self.trim_blocks.unwrap_or(syntax.trim_blocks);
        syntax.lstrip_blocks = self.lstrip_blocks.unwrap_or(syntax.lstrip_blocks);
        for (given, setting) in [
            (&self.newline_sequence, &mut syntax.newline_sequence),
            (&self.block_start_string, &mut syntax.block_start_string),
            (&self.block_end_string, &mut syntax.block_end_string),
            (&self.variable_start_string, &mut syntax.variable_start_string),
            (&self.variable_end_string, &mut syntax.variable_end_string),
            (&self.comment_start_string, &mut syntax.comment_start_string),
            (&self.comment_end_string, &mut syntax.comment_end_string),
        ] {
            if let Some(given) = given {
                setting.clone_from(given);
            }
        }
        syntax
    }
}

impl Module for Template {
    const NAMES: &[&str] = &["ansible.builtin.template"];
    const SUMMARY: &str = "Renders a Jinja template into a file on the host.";
    const RESULTS: &[&str] = Destination::RESULTS;

    fn check(&self) -> Result<()> {
        only_utf8("output_encoding", self.output_encoding.as_deref())?;
        self.destination.check()
    }

    fn prepare(&mut self, laptop: &dyn Laptop) -> Result<()> {
        let path = find_local(laptop, "templates", &self.src)?;
        let dest = Some(self.destination.dest.as_written().to_owned());
        let options = FileOptions { syntax: self.syntax(), src: Some(self.src.clone()), dest };
        let rendered = laptop.templar().render_file(&path, &options, laptop.scope())?;
        let body = rendered.text.map(|text| Body::from(&*bytes_of(&text)));
        self.rendered = Item { body, secret: rendered.secret, mode: Some(Source::mode_of(&path)) };
        Ok(())
    }

    fn probes(&self) -> Vec<Probe> {
        self.destination.probes(Some(file_name(&self.src)))
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        self.destination.place(seen, Some(file_name(&self.src)), &self.rendered)
    }
}
