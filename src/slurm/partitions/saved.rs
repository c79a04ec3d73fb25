//! The states that a controller has saved, for when none runs to be asked.

use super::{State, States};

/// In the state folder. Slurm writes it at each `scontrol update`, and when it stops.
pub const SAVED_FILE: &str = "part_state";

/// `None` if it is damaged, or a release that is not known here has changed its layout.
pub fn parse_saved(bytes: &[u8]) -> Option<States> {
    let mut reader = Reader(bytes);
    reader.text().filter(|it| *it == b"PROTOCOL_VERSION")?;
    // The sizes are those of `part_record_pack`: between the name and the state, and after it.
    let (bytes_before_state, texts_after_state) = match reader.number(2)? >> 8 {
        ..38 => return None,
        38 => (36, 9),      // 22.05
        39 | 40 => (40, 9), // 23.02 and 23.11
        41 | 42 => (42, 9), // 24.05 and 24.11
        43.. => (42, 10),
    };
    reader.take(8)?;
    let mut states = States::new();
    while !reader.0.is_empty() {
        reader.take(4)?;
        let name = String::from_utf8(reader.text()?.into()).ok()?;
        reader.take(bytes_before_state)?;
        states.insert(name, *State::ALL.get(reader.number(2)?)?);
        reader.take(2)?;
        (0..texts_after_state).try_for_each(|_| reader.text().map(drop))?;
    }
    Some(states)
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn number(&mut self, size: usize) -> Option<usize> {
        Some(self.take(size)?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        match self.number(4)? {
            0 => Some(b""),
            length => self.take(length)?.strip_suffix(b"\0"),
        }
    }
}
