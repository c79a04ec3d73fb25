//! Modules that edit, find, fetch, unpack and build files.

mod archive;
mod assemble;
mod blockinfile;
mod edit;
mod expect;
mod fetch;
mod find;
mod ini_file;
mod lineinfile;
mod listing;
mod make;
mod position;
mod replace;
mod tempfile;
#[cfg(test)]
mod tests;
mod unarchive;

use super::Spec;

pub const MODULES: &[Spec] = &[
    Spec::of::<assemble::Assemble>(),
    Spec::of::<blockinfile::BlockInFile>(),
    Spec::of::<expect::Expect>(),
    Spec::of::<fetch::Fetch>(),
    Spec::of::<find::Find>(),
    Spec::of::<ini_file::IniFile>(),
    Spec::of::<lineinfile::LineInFile>(),
    Spec::of::<make::Make>(),
    Spec::of::<replace::Replace>(),
    Spec::of::<tempfile::TempFile>(),
    Spec::of::<unarchive::Unarchive>(),
];
