//! One look at the nodes for all who wait. scontrol fetches every node, even to show one.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::sync::Mutex;
use tokio::time::sleep_until;

use super::Console;
use crate::cluster::basics::NodeName;
use crate::cluster::state::Rows;
use crate::slurm::output::NodeRow;

const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct NodeWatch(Mutex<Option<Look>>);

struct Look {
    began: Instant,
    /// A controller that is slow to answer is asked less often.
    next: Instant,
    rows: Rows,
}

impl NodeWatch {
    /// The node as it is now or later.
    pub async fn row(&self, console: &Console, name: &NodeName) -> Result<NodeRow> {
        self.row_from(name, async || console.rows().await).await
    }

    async fn row_from(
        &self,
        name: &NodeName,
        read: impl AsyncFn() -> Result<Rows>,
    ) -> Result<NodeRow> {
        let asked = Instant::now();
        let mut last = self.0.lock().await;
        if last.as_ref().is_none_or(|look| look.began < asked) {
            sleep_until(last.as_ref().map_or(asked, |look| look.next).into()).await;
            let began = Instant::now();
            let rows = read().await?;
            let pause = (began.elapsed() * 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            *last = Some(Look { began, next: Instant::now() + pause, rows });
        }
        last.as_ref()
            .and_then(|it| it.rows.get(name).cloned())
            .context("Slurm does not know the node")
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures::future::try_join_all;

    use super::*;
    use crate::slurm::output::parse_nodes;

    #[tokio::test]
    async fn a_hundred_updates_share_their_looks() {
        let (watch, looks, name) = (NodeWatch::default(), Cell::new(0), NodeName::from("g1"));
        let read = async || {
            looks.set(looks.get() + 1);
            tokio::task::yield_now().await;
            Ok([(name.clone(), parse_nodes("NodeName=g1 State=IDLE")?.remove(0))].into())
        };
        try_join_all((0..100).map(|_| watch.row_from(&name, &read))).await.unwrap();
        assert!(looks.get() <= 2, "{}", looks.get());
    }
}
