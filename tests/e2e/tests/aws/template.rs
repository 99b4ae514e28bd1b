//! What the emulator does not enforce.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use strandline_testkit::{Outcome, Project, repository, tool};

fn source() -> PathBuf {
    repository().join("infra/template.yaml")
}

static TRANSLATED: LazyLock<Value> = LazyLock::new(|| {
    let script = repository().join("tests/e2e/tests/aws/translate.py");
    Outcome::of(Command::new(tool("ministack", "python")).arg(script).arg(source())).success().json()
});

fn resources(kind: &str) -> Vec<(&'static str, &'static Value)> {
    let all = TRANSLATED["Resources"].as_object().unwrap().iter();
    let found = all.filter(|(_, resource)| resource["Type"] == format!("AWS::{kind}"));
    found.map(|(name, resource)| (name.as_str(), &resource["Properties"])).collect()
}

fn default(parameter: &str) -> u64 {
    TRANSLATED["Parameters"][parameter]["Default"].as_u64().unwrap()
}

#[test]
fn cfn_lint_passes_the_source_and_its_translation() {
    let folder = Project::empty();
    folder.write("translated.json", TRANSLATED.to_string());
    let mut lint = Command::new(tool("cfn-lint", "cfn-lint"));
    lint.current_dir(folder.dir()).args([&source(), Path::new("translated.json")]);
    Outcome::of(&mut lint).success();
}

#[test]
fn every_queue_consumer_may_loop_and_is_capped_and_reports_each_failure() {
    let mappings = resources("Lambda::EventSourceMapping");
    assert_eq!(mappings.len(), 4);
    for (name, mapping) in mappings {
        let function =
            &TRANSLATED["Resources"][mapping["FunctionName"]["Ref"].as_str().unwrap()]["Properties"];
        assert_eq!(function["RecursiveLoop"], "Allow", "{name}");
        assert!(function["ReservedConcurrentExecutions"].is_null(), "{name}");
        assert!(!mapping["ScalingConfig"]["MaximumConcurrency"].is_null(), "{name}");
        assert_eq!(mapping["FunctionResponseTypes"], json!(["ReportBatchItemFailures"]), "{name}");
        assert_eq!(mapping["BatchSize"], 1, "{name}");
    }
    assert!(default("DeadlineMarginSeconds") < default("TimeoutSeconds"));
    assert!(default("TimeoutSeconds") < default("VisibilitySeconds"));
}

#[test]
fn data_is_encrypted_private_and_recoverable() {
    for (name, queue) in resources("SQS::Queue") {
        assert_eq!(queue["SqsManagedSseEnabled"], true, "{name}");
        assert_eq!(queue["RedrivePolicy"].is_null(), name == "DeadLetters", "{name}");
    }
    let (_, stage) = resources("S3::Bucket")[0];
    let blocks = stage["PublicAccessBlockConfiguration"].as_object().unwrap();
    assert_eq!(blocks.values().collect::<Vec<_>>(), [true; 4]);
    assert!(stage["BucketEncryption"].is_object() && stage["LifecycleConfiguration"].is_object());
    let (_, state) = resources("DynamoDB::Table")[0];
    assert_eq!(state["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"], true);
    assert_eq!(state["TimeToLiveSpecification"], json!({ "AttributeName": "expires", "Enabled": true }));
}

#[test]
fn no_right_is_granted_on_every_resource() {
    for (name, holder) in [resources("IAM::Role"), resources("IAM::ManagedPolicy")].concat() {
        let text = holder.to_string();
        assert!(!text.contains("\"*\"") && !text.contains("AWSLambdaBasic"), "{name}: {text}");
    }
}
