//! Keeps docs/commands.md the same as `--help`, and docs/modules.md the same as the modules.

mod comments;
mod variables;

use std::fmt::Display;
use std::{env, fs};

use clap::{Arg, Command, CommandFactory};
use itertools::Itertools;
use slurmforge::cli::Cli;
use slurmforge::engine::ACTIONS;
use slurmforge::modules::{self, FreeForm};

use self::comments::Sources;
use crate::support::repository;

const UPDATE: &str = "UPDATE_DOCS";

#[test]
fn the_command_reference_is_current() {
    Cli::command().debug_assert();
    keep_current("docs/commands.md", &command_page());
}

#[test]
fn the_module_reference_is_current() {
    keep_current("docs/modules.md", &module_page());
}

#[test]
fn every_command_has_examples_that_parse() {
    let cli = Cli::command();
    for (name, command) in leaves(&cli, "") {
        let examples = command.get_after_help().unwrap_or_else(|| panic!("{name} has no example"));
        for line in examples.to_string().lines().skip(1) {
            let words = shlex::split(line).unwrap().into_iter();
            let words = words.take_while(|word| !matches!(&**word, ">" | "|"));
            if let Err(error) = cli.clone().try_get_matches_from(words) {
                panic!("{line}: {error}");
            }
        }
    }
}

fn keep_current(page: &str, wanted: &str) {
    if env::var_os(UPDATE).is_some() {
        fs::write(repository(page), wanted).unwrap();
    }
    let is_current = fs::read_to_string(repository(page)).unwrap() == wanted;
    assert!(is_current, "{page} is stale: run `{UPDATE}=1 cargo test reference`");
}

fn module_page() -> String {
    let sources = Sources::read();
    let of_modules = modules::all().map(|spec| {
        let line = (spec.free_form == FreeForm::CommandLine).then_some("a command line");
        let rows = [
            ("Names", quoted(spec.names().unique())),
            ("Free form", line.unwrap_or_default().into()),
            ("Parameters", quoted(spec.parameters())),
            ("Returns", quoted(spec.results)),
        ];
        let (about, notes) = sources.of_module(spec);
        let notes = notes
            .iter()
            .map(|(name, note)| format!("| `{name}` | {} |\n", note.replace('|', "\\|")));
        let mut section = module_section(&about, &rows);
        if notes.len() > 0 {
            section += &format!("\n| Parameter | Meaning |\n|---|---|\n{}", notes.format(""));
        }
        (spec.name, section)
    });
    let of_actions = ACTIONS.iter().map(|action| {
        let others = if action.takes_variables { ", and the variables to set" } else { "" };
        let rows = [
            ("Names", format!("`{0}`, `ansible.builtin.{0}`", action.name)),
            ("Free form", action.free_form.map(|what| format!("the {what}")).unwrap_or_default()),
            ("Parameters", quoted(action.parameters) + others),
        ];
        (action.name, module_section(action.summary, &rows))
    });
    let sections = of_modules.chain(of_actions).sorted().collect_vec();
    format!(
        "# Modules\n\n<!-- Generated from the code by `{UPDATE}=1 cargo test reference`. -->\n\n\
         Parameters, aliases included, have the meaning that Ansible documents, unless a table says otherwise.\n\
         Any other module or parameter is refused. Every result also has `changed` and `failed`.\n\
         [Moving from Ansible](moving-from-ansible.md) lists the other differences.\n\n{}\n{}",
        sections.iter().map(|(name, _)| format!("[{name}](#{name})")).join(",\n"),
        sections.iter().map(|(name, text)| format!("\n## {name}\n\n{text}")).join("")
    )
}

fn module_section(summary: &str, rows: &[(&str, String)]) -> String {
    let rows = rows.iter().filter(|(_, text)| !text.is_empty());
    format!("{summary}\n\n{}", rows.map(|(what, text)| format!("- {what}: {text}\n")).join(""))
}

fn quoted(names: impl IntoIterator<Item = impl Display>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).join(", ")
}

fn command_page() -> String {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let mut page = format!(
        "# Commands\n\n<!-- Generated from --help by `{UPDATE}=1 cargo test reference`. -->\n\n\
         [Output and exit codes](output.md) describes what they print.\n\n\
         | Command | Does |\n|---|---|\n"
    );
    for command in cli.get_subcommands() {
        let (name, about) = (command.get_name(), command.get_about().unwrap());
        page += &format!("| [`{name}`](#{name}) | {about} |\n");
    }
    let commands = leaves(&cli, "");
    for (name, command) in &commands {
        page += &section(name, command);
    }
    page += "\n## Shared flags\n";
    let shared = commands.iter().flat_map(|(_, command)| flags(command));
    let shared = shared.filter(|flag| flag.get_help_heading().is_some());
    let shared = shared.unique_by(|flag| flag.get_id()).collect_vec();
    for heading in shared.iter().filter_map(|flag| flag.get_help_heading()).unique() {
        let under = shared.iter().copied().filter(|flag| flag.get_help_heading() == Some(heading));
        page += &format!("\n### {heading} flags\n{}", table(under));
    }
    page
}

/// Every command under this one, with its full name.
fn leaves<'a>(command: &'a Command, prefix: &str) -> Vec<(String, &'a Command)> {
    let with_children = |child: &'a Command| {
        let name = format!("{prefix}{}", child.get_name());
        [vec![(name.clone(), child)], leaves(child, &format!("{name} "))].concat()
    };
    command.get_subcommands().flat_map(with_children).collect()
}

fn flags(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|flag| !flag.is_hide_set() && flag.get_id() != "help")
}

fn section(name: &str, command: &Command) -> String {
    let level = if name.contains(' ') { "###" } else { "##" };
    let about = command.get_long_about().or(command.get_about()).unwrap();
    let about =
        about.to_string().split("\n\n").map(|part| part.trim_end_matches('.')).join(".\n\n");
    let mut text = format!("\n{level} {name}\n\n{about}.\n");
    if command.has_subcommands() {
        return text;
    }
    let usage = command.clone().render_usage().to_string();
    text += &format!("\n```\n{}\n```\n", usage.trim_start_matches("Usage: "));
    text += &table(flags(command).filter(|flag| flag.get_help_heading().is_none()));
    let shared = flags(command).filter(|flag| !flag.is_global_set());
    let shared = shared.filter(|flag| flag.get_help_heading().is_some()).filter_map(Arg::get_long);
    let shared = shared.map(|long| format!("`--{long}`")).join(", ");
    if !shared.is_empty() {
        text += &format!("\n[Shared flags](#shared-flags): {shared}.\n");
    }
    if let Some(examples) = command.get_after_help() {
        let examples = examples.to_string();
        text += &format!("\n```sh\n{}\n```\n", examples.lines().skip(1).map(str::trim).join("\n"));
    }
    text
}

fn table<'a>(flags: impl Iterator<Item = &'a Arg>) -> String {
    let row = |flag: &Arg| {
        let short = flag.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
        let help = flag.get_help()?;
        Some(format!("| `{short}{flag}` | {} |\n", help.to_string().replace('|', "\\|")))
    };
    let rows: String = flags.filter_map(row).collect();
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n|---|---|\n{rows}") }
}
