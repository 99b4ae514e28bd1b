use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::json;
use strandline_conformance::source::{SourceFixture, Table};
use strandline_conformance::{Result, async_trait, source_suite};
use strandline_data::{RecordBatch, text, views};
use strandline_ports::Source;
use strandline_salesforce_sim::Object;

use crate::harness::Harness;

const OBJECT: &str = "Things__c";

struct Things {
    harness: Harness,
    ids_by_num: Mutex<HashMap<Option<String>, String>>,
}

#[async_trait]
impl SourceFixture for Things {
    fn source(&self) -> Arc<dyn Source> {
        self.harness.worker()
    }

    async fn create(&self, table: &Table, rows: RecordBatch) -> Result<String> {
        self.harness.simulator.org().add(Object::new(
            OBJECT,
            "a01",
            "num__c:long label__c stamp__c:datetime",
        ));
        self.upsert(table, rows).await?;
        Ok(OBJECT.to_owned())
    }

    async fn upsert(&self, _: &Table, rows: RecordBatch) -> Result<()> {
        let (views, mut org, mut ids) =
            (views(&rows)?, self.harness.simulator.org(), self.ids_by_num.lock().unwrap());
        for row in 0..rows.num_rows() {
            let [num, label, stamp] = [0, 1, 2].map(|at| text::to_string(views[at].get(row)));
            let id = ids.entry(num.clone()).or_insert_with(|| org.insert(OBJECT, json!({})));
            org.update(OBJECT, id, json!({"num__c": num, "label__c": label, "stamp__c": stamp}));
        }
        Ok(())
    }

    fn column_name(&self, name: &str) -> String {
        format!("{name}__c")
    }
}

source_suite!(
    salesforce,
    Things { harness: Harness::with_accounts(0), ids_by_num: Mutex::default() },
    own_keys
);
