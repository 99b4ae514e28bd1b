//! Matches a task's objects against the source's catalog.

use strandline_data::Result;
use strandline_model::objects::{Selection, is_pattern, rivals, select};
use strandline_model::{Capabilities, DescribeOptions, Request, Task};
use strandline_ports::{Source, Target};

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
    for rival in rivals(task, &catalog, target.capabilities()) {
        let (state, options) = (target.inspect(&rival.table).await?, DescribeOptions::default());
        if state.record.is_some() && source.describe(&rival.name, options).await?.location == state.location {
            catalog.retain(|listed| listed.name != rival.name);
        }
    }
    match select(task, &catalog, request, target.capabilities()) {
        Err(_)
            if target.capabilities().names_ignore_case
                && target.table_names_ignore_case().await == Ok(false) =>
        {
            select(
                task,
                &catalog,
                request,
                Capabilities { names_ignore_case: false, ..target.capabilities() },
            )
        }
        selection => selection,
    }
}
