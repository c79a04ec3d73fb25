//! `pause`.

use anyhow::Result;

use super::Call;
use crate::diagnostic::Diagnostic;
use crate::engine::job::Attempt;
use crate::event::Event;
use crate::value::Value;

pub async fn run(call: &Call<'_>) -> Result<Attempt> {
    let (turn, shared) = (call.turn, call.turn.shared);
    let seconds = match (turn.number(call.node("seconds"))?, turn.number(call.node("minutes"))?) {
        (Some(_), Some(_)) => {
            return Err(Diagnostic::error("`pause` takes `seconds` or `minutes`, not both").into());
        }
        (seconds, minutes) => seconds.or(minutes.map(|minutes| minutes * 60.0)),
    };
    let echo = call.flag("echo")?.unwrap_or(true);
    let prompt = call.value(&["prompt"])?.as_ref().map(Value::to_string);
    let started = std::time::Instant::now();
    let answer = match seconds {
        Some(_) if turn.is_plan() => "".into(),
        None if turn.is_plan() => Value::Unknown,
        Some(seconds) => {
            let said = prompt.filter(|_| !turn.is_hidden());
            let message = said.unwrap_or_else(|| format!("Pausing for {seconds} s"));
            shared.events.emit(Event::Progress { message });
            shared.wait(seconds).await;
            "".into()
        }
        None => {
            let question = prompt.unwrap_or_else(|| "Press Enter to go on".into());
            let answer = shared.ask(question, !echo).await?;
            if answer.is_none() {
                let warning = Diagnostic::warning("there is no terminal, so `pause` does not wait");
                shared.warn(warning.at(Some(&turn.task.place).filter(|_| !turn.is_hidden())));
            }
            answer.unwrap_or_default().into()
        }
    };
    let waited = started.elapsed().as_secs();
    let result = Attempt::ok().with("user_input", answer).with("echo", echo).with("rc", 0);
    Ok(result.with("delta", waited).with("stdout", format!("Paused for {waited} seconds")))
}
