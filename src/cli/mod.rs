//! One file per command: flags in, a call, output.
