use std::time::Duration;

use chrono::TimeDelta;
use strandline_model::claim::TargetTraits;
use strandline_model::config::Task;
use strandline_model::decide::objects::{Chosen, Selection, is_pattern, rivals, select};
use strandline_model::query::DescribeOptions;
use strandline_model::report::Status;
use strandline_model::request::{Request, Trigger};
use strandline_model::{Instant, Result};

use crate::Engine;
use crate::dispatch::Call;
use crate::message::{Message, Step, Turn};
use crate::ports::{Source, Target};
use crate::state::keys;
use crate::state::run::{Ending, Open, Phase, Run, Sent};

/// A scheduled run that has waited this long gives way to the next firing.
const SCHEDULED_WAIT_MAX: TimeDelta = TimeDelta::hours(1);

impl Engine {
    /// Takes the run through as many phases as it can without waiting.
    pub(crate) async fn advance(&self, call: &Call<'_>) -> Result<()> {
        let mut run = call.run.clone();
        loop {
            let next = match (&run.phase, &run.stop) {
                (Phase::Ended { .. }, _) => return self.wind_up(&run).await,
                (Phase::Working, _) => self.drive(&run).await?,
                (_, Some(ending)) => Some(self.end(&run, ending.clone()).await?),
                _ if run.paused.is_some() => None,
                (Phase::Queued, _) => self.dequeue(&run).await?,
                (Phase::Opening, _) => Some(self.open(&run).await?),
                (Phase::Waiting { until }, _) => self.wake(&run, *until).await?,
            };
            let Some(next) = next else { return Ok(()) };
            run = next;
        }
    }

    /// Changes the run only if it is still in the phase and round that `seen` is in.
    pub(super) async fn move_on(&self, seen: &Run, mut change: impl FnMut(&mut Run)) -> Result<Run> {
        let guarded = |run: &mut Run| {
            if run.phase == seen.phase && run.round == seen.round {
                change(run);
            }
        };
        self.change_run(&seen.id, guarded).await
    }

    async fn dequeue(&self, run: &Run) -> Result<Option<Run>> {
        let view = self.view_task(&run.request.task).await?;
        let waited = self.now() - run.started_at;
        match &view.active {
            Some(active) if active.id == run.id => {
                self.move_on(run, |run| run.phase = Phase::Opening).await.map(Some)
            }
            Some(active) if run.request.trigger == Trigger::Schedule && waited > SCHEDULED_WAIT_MAX => self
                .end(
                    run,
                    Ending::new(
                        Status::Ignored,
                        format!("skipped, because run {} was still active", active.id),
                    ),
                )
                .await
                .map(Some),
            Some(_) => {
                let delay = (waited / 10)
                    .to_std()
                    .unwrap_or_default()
                    .clamp(Duration::from_millis(200), Duration::from_secs(30));
                self.send_later(Message::new(&run.id, Step::Advance), delay).await.map(|()| None)
            }
            None => {
                self.take_task(run, &view).await?;
                self.load_run(&run.id).await
            }
        }
    }

    async fn open(&self, run: &Run) -> Result<Run> {
        let store = self.store();
        let (mut warnings, mut api_calls) = (Vec::new(), 0);
        let roster = match store.get::<Vec<Chosen>>(&keys::roster(&run.id)).await? {
            Some(roster) => roster,
            None => {
                let config = self.config_of(run).await?;
                let (source, target) = (self.source_of(run).await?, self.target_of(run).await?);
                let selection =
                    choose(config.task(&run.request.task)?, &*source, &*target, &run.request).await?;
                // A target that cannot be reached is one failure, not one for each object.
                if let [first, _, ..] = selection.objects.as_slice() {
                    target.inspect(&first.table).await?;
                }
                (warnings, api_calls) = (selection.warnings, source.api_calls().unwrap_or(0));
                let first =
                    |stored: Option<&Vec<Chosen>>| stored.is_none().then(|| selection.objects.clone());
                store.update(&keys::roster(&run.id), first).await?.unwrap_or_default()
            }
        };
        let linked = match self.linked_objects(run, &roster).await {
            // Each object reports the failure for itself, and a continuous run goes on.
            Err(_) if run.round > 0 || roster.len() == 1 => run.linked.clone(),
            linked => linked?,
        };
        let marker = |(object, chosen): (u32, &Chosen)| {
            let open = Open { object, chosen: chosen.clone(), sent: Sent::Nothing };
            store.item(keys::open(&run.id, Turn { round: run.round, object }), 1, &open)
        };
        let mut items: Vec<_> = (0..).zip(&roster).map(marker).collect::<Result<_>>()?;
        if run.round > 0 {
            // A continuous run outlives their expiry, so each flush renews them.
            items.extend([store.item(keys::roster(&run.id), 1, &roster)?, self.history_entry(run)?]);
        }
        store.put_all(items).await?;
        self.move_on(run, |run| {
            (run.phase, run.objects) = (Phase::Working, roster.len() as u32);
            run.linked.clone_from(&linked);
            run.warnings.extend(warnings.iter().cloned());
            run.api_calls += api_calls;
        })
        .await
    }

    /// Keeps the first few open objects under way. Returns the run once its round is over.
    async fn drive(&self, run: &Run) -> Result<Option<Run>> {
        let store = self.store();
        let markers =
            store.list::<Open>(&keys::opens(&run.id, run.round), Some(run.concurrency as usize)).await?;
        if markers.is_empty() {
            if (run.commits_together || !run.linked.is_empty())
                && !store.list::<u32>(&keys::helds(&run.id, run.round), Some(1)).await?.is_empty()
            {
                return self.send(&run.id, [Step::Commit { round: run.round }]).await.map(|()| None);
            }
            return self.close_round(run).await.map(Some);
        }
        let (sent, step): (Sent, fn(Turn) -> Step) =
            if run.stop.is_some() { (Sent::Finish, Step::Finish) } else { (Sent::Plan, Step::Plan) };
        let due: Vec<_> = markers.into_iter().filter(|marker| marker.value.sent < sent).collect();
        self.send(
            &run.id,
            due.iter().map(|marker| step(Turn { round: run.round, object: marker.value.object })),
        )
        .await?;
        for marker in due {
            store.put(&marker.key, marker.version, &Open { sent, ..marker.value }).await?;
        }
        Ok(None)
    }

    async fn wake(&self, run: &Run, until: Instant) -> Result<Option<Run>> {
        match (until - self.now()).to_std() {
            Ok(left) if !left.is_zero() => {
                self.send_later(Message::new(&run.id, Step::Advance), left).await.map(|()| None)
            }
            _ => self
                .move_on(run, |run| (run.phase, run.round) = (Phase::Opening, run.round + 1))
                .await
                .map(Some),
        }
    }
}

/// A source with a quota is listed only when a pattern needs it.
pub(crate) async fn choose(
    task: &Task,
    source: &dyn Source,
    target: &dyn Target,
    request: &Request,
) -> Result<Selection> {
    let needs_catalog =
        source.api_calls().is_none() || task.objects.iter().any(|(entry, _)| is_pattern(entry));
    let mut catalog = if needs_catalog { source.list().await? } else { Vec::new() };
    // Within one database, a pattern also matches the copies that earlier runs made.
    for rival in rivals(task, &catalog, target.traits()) {
        let (state, options) =
            (target.inspect(&rival.table).await?, DescribeOptions { blobs: false, target: None });
        if state.record.is_some() && source.describe(&rival.name, options).await?.location == state.location {
            catalog.retain(|listed| listed.name != rival.name);
        }
    }
    match select(task, &catalog, request, target.traits()) {
        Err(_)
            if target.traits().names_ignore_case && target.table_names_ignore_case().await == Ok(false) =>
        {
            select(task, &catalog, request, TargetTraits { names_ignore_case: false, ..target.traits() })
        }
        selection => selection,
    }
}
