//! Parameters, facts and decisions that several modules share.

mod accounts;
mod attributes;
mod digest;
mod execution;
mod folders;
mod identity;
mod mode;
mod parameters;
mod path;
mod source;
mod stage;
mod write;

pub use accounts::{GroupEntry, GroupNamed, Passwd, UserEntry, getent};
pub use attributes::Attributes;
pub use digest::Algorithm;
pub use execution::{Execution, Input, Invocation, shell_command};
pub use folders::{create_folder, create_folders};
pub use identity::{AccountId, Environment, Identity, User};
pub use mode::FileMode;
pub use parameters::{Presence, Seconds, one_line, one_word, only_utf8, yes};
pub use path::{HostPath, expand, file_name, join, parent};
pub use source::{Source, find_local, local_checksum};
pub use stage::Stage;
pub use write::{Write, WriteOptions, diff, remove_file};

use crate::host::Output;
use crate::value::{Map, Value};

/// `rc`, `stdout`, `stdout_lines`, `stderr` and `stderr_lines`.
pub fn output_data(output: &Output, strip_empty_ends: bool) -> Map {
    let mut data = Map::new().with("rc", output.code);
    for (name, text) in [("stdout", output.text()), ("stderr", output.error_text())] {
        let text = if strip_empty_ends { text.trim_end_matches(['\r', '\n']) } else { &text };
        data.set(name, text);
        // As in Python, a lone carriage return ends a line too.
        let lines = text.replace("\r\n", "\n");
        data.set(format!("{name}_lines"), lines.split_terminator(['\n', '\r']).collect::<Value>());
    }
    data
}
