//! What people ask of sources and targets without writing anything: `plan`, `check` and `discover`.

use std::collections::BTreeMap;

use strandline_model::Result;
use strandline_model::config::Config;
use strandline_model::cursor::Cursor;
use strandline_model::decide::suggest::suggest;
use strandline_model::query::DescribeOptions;
use strandline_model::report::{Check, Discovered, ObjectPreview, RunError, Stage};
use strandline_model::request::{Request, Trigger, Work};

use crate::Engine;
use crate::plan::{Draft, Outcome, Planner};
use crate::ports::Target;
use crate::run::advance::choose;
use crate::run::start::check_request;

impl Engine {
    /// What the request would do.
    pub async fn preview(&self, request: &Request) -> Result<Vec<ObjectPreview>> {
        let config = self.ports.configs.current().await?.config;
        let task = config.task(&request.task)?;
        check_request(request, task)?;
        let connections = &self.ports.connections;
        let target = connections.target(&config, &task.target).await?;
        let selection =
            choose(task, &*connections.source(&config, &task.source).await?, &*target, request).await?;
        let (mut previews, mut warnings) = (Vec::new(), selection.warnings);
        for chosen in &selection.objects {
            let source = connections.source(&config, &task.source).await?;
            let planner = Planner {
                engine: self,
                task_name: &request.task,
                task,
                run_id: "",
                work: request.work,
                force: request.force,
                reset: self.is_reset_pending(&request.task, &chosen.name).await?,
                is_linked: false,
                source: &*source,
                target: &*target,
            };
            let mut preview = match planner.draft(chosen).await {
                Ok(Outcome::Planned(draft)) => described(*draft, &*target, source.api_calls()),
                Ok(Outcome::Refused(reason) | Outcome::Ignored(reason)) => {
                    ObjectPreview { reason: Some(reason), ..ObjectPreview::default() }
                }
                Err(fault) => ObjectPreview {
                    error: Some(RunError::new(Stage::Planning, &fault)),
                    ..ObjectPreview::default()
                },
            };
            preview.warnings.append(&mut warnings);
            previews.push(ObjectPreview {
                object: chosen.name.clone(),
                target_table: chosen.table.to_string(),
                ..preview
            });
        }
        Ok(previews)
    }

    /// Tests every connection in use and every object, of one task or of all.
    pub async fn check(&self, only: Option<&str>) -> Result<Vec<Check>> {
        let config = self.ports.configs.current().await?.config;
        only.map(|name| config.task(name)).transpose()?;
        let (mut checks, mut tried) = (Vec::new(), BTreeMap::new());
        for (name, task) in config.tasks.iter().filter(|(name, _)| only.is_none_or(|only| only == *name)) {
            let mut is_reachable = true;
            for role in
                [Role::Source(&task.source), Role::Target(&task.target, task.target_schema.as_deref())]
            {
                if let std::collections::btree_map::Entry::Vacant(entry) = tried.entry(role) {
                    let check = self.check_connection(&config, role).await;
                    entry.insert(check.ok);
                    checks.push(check);
                }
                is_reachable &= tried[&role];
            }
            if is_reachable {
                checks.extend(self.check_objects(name).await);
            }
        }
        Ok(checks)
    }

    async fn check_connection(&self, config: &Config, role: Role<'_>) -> Check {
        let connections = &self.ports.connections;
        match role {
            Role::Source(name) => checked(
                format!("source {name}"),
                async { connections.source(config, name).await?.check().await }.await,
            ),
            Role::Target(name, schema) => checked(
                format!("target {name}"),
                async { connections.target(config, name).await?.check(schema).await }.await,
            ),
        }
    }

    async fn check_objects(&self, task: &str) -> Vec<Check> {
        let check = |preview: ObjectPreview| Check {
            subject: format!("{task}: {}", preview.object),
            ok: preview.error.is_none(),
            error: preview.error.map(|error| error.message),
            warnings: preview.warnings,
        };
        match self.preview(&Request::new(task, Work::Incremental, Trigger::Cli)).await {
            Ok(previews) => previews.into_iter().map(check).collect(),
            Err(fault) => vec![checked(format!("task {task}"), Err(fault))],
        }
    }

    pub async fn discover(&self, connection: &str) -> Result<Vec<Discovered>> {
        let config = self.ports.configs.current().await?.config;
        let source = self.ports.connections.source(&config, connection).await?;
        let mut found = Vec::new();
        for listed in source.list().await? {
            let unread = |reason| Discovered {
                object: listed.name.clone(),
                primary_key: Vec::new(),
                cursors: Vec::new(),
                rows: None,
                load: None,
                reason,
            };
            found.push(match &listed.not_matched {
                Some(why) => unread(format!("patterns pass it over: {why}")),
                None => match source
                    .describe(&listed.name, DescribeOptions { blobs: false, target: None })
                    .await
                {
                    Ok(object) => suggest(&object),
                    Err(fault) if fault.kind == strandline_model::FaultKind::Permanent => unread(fault.cause),
                    Err(fault) => return Err(fault),
                },
            });
        }
        Ok(found)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role<'a> {
    Source(&'a str),
    /// With its schema.
    Target(&'a str, Option<&'a str>),
}

fn checked(subject: String, outcome: Result<Vec<String>>) -> Check {
    Check {
        subject,
        ok: outcome.is_ok(),
        error: outcome.as_ref().err().map(ToString::to_string),
        warnings: outcome.unwrap_or_default(),
    }
}

fn described(draft: Draft, target: &dyn Target, planning_calls: Option<u64>) -> ObjectPreview {
    let plan = &draft.plan;
    ObjectPreview {
        load: Some(plan.load),
        kind: Some(draft.kind),
        reason: Some(draft.reason),
        window_from: plan.low.map(Cursor::to_json),
        watermark: plan
            .claim
            .after
            .progress
            .as_ref()
            .and_then(|progress| progress.watermark)
            .map(Cursor::to_json),
        ddl: target.explain(&plan.claim),
        rows: draft.rows,
        chunks: plan.chunks,
        api_calls: planning_calls.map(|calls| calls + draft.api_calls.unwrap_or(plan.chunks.into())),
        warnings: draft.warnings,
        ..ObjectPreview::default()
    }
}
