//! The `expect` module.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use futures::future::BoxFuture;
use indexmap::IndexMap;
use serde::Deserialize;

use crate::host::{Command, MAX_OUTPUT_BYTES, Observed, Output, Probe, Session};
use crate::modules::common::{Execution, Invocation, Seconds, Stage, output_data};
use crate::modules::{Context, Decision, Module, Procedure, Step};
use crate::pattern::Pattern;
use crate::template::text_of;
use crate::value::Value;

const TERMINAL: &str = include_str!("scripts/terminal.sh");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expect {
    /// A program and its arguments. No shell reads it.
    command: String,
    /// From a regular expression for a prompt to its answer, or to a list of answers in turn.
    responses: IndexMap<String, Value>,
    /// The seconds to wait for each prompt. 30 if not given, and with null for ever.
    #[serde(default = "Seconds::of::<30>")]
    timeout: Seconds,
    /// The answers show in the output.
    #[serde(default)]
    echo: bool,
    #[serde(rename = "..execution")]
    execution: Execution,
}

struct Prompt {
    source: String,
    pattern: Pattern,
    answers: Value,
}

struct Dialogue {
    /// It lacks only the stage.
    start: Command,
    prompts: Vec<Prompt>,
    patience: Duration,
}

impl Module for Expect {
    const NAMES: &[&str] = &["ansible.builtin.expect"];
    const SUMMARY: &str = "Runs a command on a terminal, and answers its prompts.";
    const RESULTS: &[&str] = Execution::RESULTS;
    const NULL_MEANS: &[(&str, &str)] = &[("timeout", "inf")];

    fn check(&self) -> Result<()> {
        self.line()?;
        self.prompts().map(drop)
    }

    fn probes(&self) -> Vec<Probe> {
        self.execution.probes()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let command = Command::script(TERMINAL, ["start".into(), self.line()?]);
        let shown = self.command.as_str().into();
        let mut decision =
            self.execution.decide(seen, Invocation { command, shown, strip_empty_ends: true })?;
        for action in &mut decision.actions {
            let Step::Run(start) = action.step.clone() else { continue };
            let dialogue = Dialogue { start, prompts: self.prompts()?, patience: self.timeout.0 };
            (action.step, action.name) = (Step::Procedure(std::sync::Arc::new(dialogue)), None);
        }
        Ok(decision)
    }
}

impl Expect {
    fn line(&self) -> Result<String> {
        let words = shlex::split(&self.command).context("`command` has an unbalanced quote")?;
        ensure!(!words.is_empty(), "`command` is empty");
        let echo = if self.echo { "echo" } else { "-echo" };
        let words = shlex::try_join(words.iter().map(String::as_str))?;
        Ok(format!("stty {echo} rows 24 cols 80; exec {words}"))
    }

    fn prompts(&self) -> Result<Vec<Prompt>> {
        let prompt = |(source, answers): (&String, &Value)| {
            let pattern = Pattern::new(&format!("(?s){source}")).context("`responses`")?;
            ensure!(!pattern.is_found_in("")?, "the prompt `{source}` matches before any output");
            Ok(Prompt { source: source.clone(), pattern, answers: answers.clone() })
        };
        self.responses.iter().map(prompt).collect()
    }
}

impl Dialogue {
    /// The prompt that comes first in the text, and where it ends.
    fn first_prompt(&self, text: &str) -> Result<Option<(usize, usize)>> {
        let mut found = Vec::new();
        for (index, prompt) in self.prompts.iter().enumerate() {
            found.extend(
                prompt.pattern.find(text)?.map(|it| (it.range().start, index, it.range().end)),
            );
        }
        Ok(found.into_iter().min().map(|(_, index, end)| (index, end)))
    }

    async fn hold(&self, session: &Session, stage: &str) -> Result<Decision> {
        let (mut said, mut answered, mut typed) = (Vec::new(), 0, String::new());
        let (mut turns, mut last_prompt) = (vec![0; self.prompts.len()], Instant::now());
        let result = |said: &[u8], code: Option<i32>| {
            let data = output_data(&Output::new(0, said), true);
            Decision::new().with_data(data).with("rc", code)
        };
        loop {
            let talk = Command::script(TERMINAL, ["talk", stage, &said.len().to_string()]);
            let output = session.query(&talk.stdin(std::mem::take(&mut typed))).await?;
            let mut sections = output.check()?.stdout.splitn(2, |&byte| byte == 0);
            let code = String::from_utf8_lossy(sections.next().unwrap_or_default()).trim().parse();
            said.extend(sections.next().unwrap_or_default());
            ensure!(
                said.len() <= MAX_OUTPUT_BYTES,
                "the output is over the limit of {} MiB",
                MAX_OUTPUT_BYTES >> 20
            );
            match code {
                Ok(0) => return Ok(result(&said, Some(0))),
                Ok(code) => return Ok(result(&said, Some(code)).failing("non-zero return code")),
                Err(_) => {}
            }
            let unread = text_of(&said[answered..]);
            let mut rest = unread.as_str();
            while let Some((index, end)) = self.first_prompt(rest)?.filter(|&(_, end)| end > 0) {
                let Prompt { source, answers, .. } = &self.prompts[index];
                let answer = answers.as_list().map_or(Some(answers), |list| list.get(turns[index]));
                let Some(answer) = answer else {
                    return Ok(result(&said, None)
                        .failing(format!("No remaining responses for '{source}'")));
                };
                typed += &format!("{}\n", answer.to_string().trim_end_matches('\n'));
                answered += crate::template::bytes_of(&rest[..end]).len();
                (rest, last_prompt) = (&rest[end..], Instant::now());
                turns[index] += 1;
            }
            if last_prompt.elapsed() > self.patience {
                return Ok(result(&said, None).failing("command exceeded timeout"));
            }
        }
    }
}

impl Procedure for Dialogue {
    fn perform<'a>(
        &'a self,
        session: &'a Session,
        context: &'a Context,
    ) -> BoxFuture<'a, Result<Decision>> {
        Box::pin(async move {
            let stage = Stage::create(session, None).await?;
            let start = self.start.clone().arg(&stage.path).inheriting(&context.environment, None);
            let ended = async {
                session.run(&start).await?.check()?;
                let held = self.hold(session, &stage.path).await;
                session.run(&Command::script(TERMINAL, ["stop", &stage.path])).await?;
                held
            };
            let ended = ended.await;
            stage.remove(session, ended).await
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::modules::testing::parse;

    #[test]
    fn a_null_timeout_is_none_at_all() {
        let seconds = |more: &str| {
            let given = format!("{{command: a, responses: {{b: c}}, {more}}}");
            parse::<Expect>(&given).unwrap().timeout.0.as_secs()
        };
        assert_eq!(["echo: no", "timeout: 5", "timeout: ~"].map(seconds), [30, 5, u32::MAX.into()]);
    }
}
