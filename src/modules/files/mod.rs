//! Modules that edit, find, fetch and unpack files.

mod blockinfile;
mod edit;
mod ini_file;
mod lineinfile;
mod position;
mod replace;

use super::Spec;

pub const MODULES: &[Spec] = &[
    Spec::of::<blockinfile::BlockInFile>(),
    Spec::of::<ini_file::IniFile>(),
    Spec::of::<lineinfile::LineInFile>(),
    Spec::of::<replace::Replace>(),
];
