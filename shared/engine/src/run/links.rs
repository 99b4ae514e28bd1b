//! Finds the objects that must be published together, because a delete in one would cascade to another.

use std::collections::BTreeSet;

use strandline_data::Result;
use strandline_model::objects::{Chosen, may_remove_rows, options_for};
use strandline_model::{Run, Work};

use super::advance::AdvanceStep;

impl AdvanceStep<'_> {
    pub(crate) async fn linked_objects(&self, run: &Run, roster: &[Chosen]) -> Result<Vec<u32>> {
        let (config, target) = (self.engine.config_of(run).await?, self.engine.target_of(run).await?);
        let task = config.task(&run.request.task)?;
        let is_refresh = run.request.work == Work::Full || run.refresh.is_some();
        let mut removers = Vec::new();
        for (at, chosen) in roster.iter().enumerate() {
            removers.extend(may_remove_rows(&options_for(task, chosen)?, chosen, is_refresh).then_some(at));
        }
        if removers.is_empty() {
            return Ok(Vec::new());
        }
        let position = |table: &str| roster.iter().position(|chosen| chosen.table.name == table);
        let cascades = target.cascades(task.target_schema.as_deref()).await?;
        let edges: Vec<(usize, usize)> =
            cascades.iter().filter_map(|key| position(&key.parent).zip(position(&key.child))).collect();
        let mut linked = BTreeSet::new();
        for parent in removers.into_iter().filter(|at| edges.iter().any(|(parent, _)| parent == at)) {
            if target.inspect(&roster[parent].table).await?.has_rows {
                linked.insert(parent);
            }
        }
        while let Some((_, child)) =
            edges.iter().find(|(parent, child)| linked.contains(parent) && !linked.contains(child))
        {
            linked.insert(*child);
        }
        Ok(linked.into_iter().map(|at| at as u32).collect())
    }
}
