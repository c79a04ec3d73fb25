//! Turns events into progress bars, lines or JSON. Nothing else prints.
