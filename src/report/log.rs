//! The log, on stderr with secrets masked. Without `-v` it has only warnings.

use std::fmt::{self, Write};
use std::time::Instant;

use serde_json::json;
use tracing::field::{Field, Visit};
use tracing::{Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::{Options, diagnostics, json, screen, text};
use crate::diagnostic::Diagnostic;

pub fn start(options: Options) {
    let level = match options.verbosity {
        0 => Level::WARN,
        1 => Level::INFO,
        2 => Level::DEBUG,
        _ => Level::TRACE,
    };
    // Only this crate: an SSH library's log holds the bytes of packets.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let log = Log { json: options.json, started: Instant::now() };
    // A process has one log, and a second reporter shares the first's.
    let _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(log).with(ours),
    );
}

struct Log {
    json: bool,
    started: Instant,
}

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let message = fields.0.trim_start();
        let seconds = self.started.elapsed().as_secs_f64();
        let level = event.metadata().level().as_str().to_lowercase();
        let target = event.metadata().target();
        let module = target.split_once("::").map_or(target, |(_, module)| module);
        screen::write_stderr(&if self.json {
            let fields =
                json!({ "seconds": seconds, "level": level, "module": module, "message": message });
            json::event_line("log", fields)
        } else if *event.metadata().level() == Level::WARN {
            let colour = console::colors_enabled_stderr();
            diagnostics::render(&Diagnostic::warning(message), None, colour)
        } else {
            format!("{seconds:8.3} {level:5} {module}: {}\n", text::one_line(message))
        });
    }
}

/// Keeps text as it is, because quoting could hide a secret from redaction.
#[derive(Default)]
struct Fields(String);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let _ = match field.name() {
            "message" => write!(self.0, " {value:?}"),
            name => write!(self.0, " {name}={value:?}"),
        };
    }
}
