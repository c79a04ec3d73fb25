//! How the rollout lets go of nodes.

use anyhow::Result;
use itertools::Itertools;

use super::moves::{Entries, foreign_reason};
use crate::cluster::drains;
use crate::cluster::observe::queue;
use crate::cluster::upgrade::console::Console;
use crate::cluster::upgrade::journal::{Entry, Stage};
use crate::cluster::upgrade::remote;

/// What fits a line of `sinfo -R`, more or less.
const REASON_LENGTH: usize = 160;

/// Ends a node's reservation. With a cause it stays drained; somebody else's reason comes first.
pub async fn one(console: &Console, name: &str, entry: &Entry, cause: Option<&str>) -> Result<()> {
    let rows = console.ask(async |it| queue::nodes(it).await).await?;
    if let Some(row) = rows.get(name) {
        let own = cause.map(|cause| {
            let words = cause.split_whitespace().join(" ").replace('"', "'");
            format!("{} failed: {words:.REASON_LENGTH$}", drains::ROLLOUT)
        });
        let reason = foreign_reason(row, Some(entry)).or(own);
        if let Some(reason) = reason.filter(|it| *it != row.reason.as_deref().unwrap_or_default()) {
            console.update(&[name], &["State=DRAIN", &format!("Reason={reason}")]).await?;
        }
    }
    console.run(&remote::reservations("remove", &[name])).await
}

/// Returns the nodes that are only drained to service, takes them out of `entries` and names them.
pub async fn untouched(console: &Console, entries: &mut Entries) -> Result<Vec<String>> {
    let is_untouched = |_: &String, it: &mut Entry| it.stage == Stage::Draining && !it.is_touched;
    let names = entries.extract_if(.., is_untouched).map(|(name, _)| name).collect_vec();
    if names.is_empty() {
        return Ok(names);
    }
    console
        .run(&remote::reservations("remove", &names.iter().map(|it| &**it).collect_vec()))
        .await?;
    let resume = async |controller: &_| {
        let rows = queue::nodes(controller).await?;
        let own = names.iter().filter_map(|name| rows.get(name)).filter(|row| {
            row.state.can_resume()
                && !row.state.is_down()
                && row.reason.as_deref() == Some(drains::UPGRADING)
        });
        let own = own.map(|row| &*row.name).collect_vec();
        if !own.is_empty() {
            queue::update_nodes(controller, &own, &["State=RESUME"]).await?;
        }
        Ok(own.into_iter().map(Into::into).collect())
    };
    console.ask(resume).await
}
