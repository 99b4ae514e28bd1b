//! V6: names stay text in paths.

use super::*;

#[test]
fn no_name_leads_outside_the_folder() {
    let source = Database::sqlite();
    let long = "n".repeat(300);
    let names =
        ["../x", "/x", "..", "a/b", "a%2Fb", "it's; drop table x", &format!("{long}1"), &format!("{long}2")];
    let mut objects = Vec::new();
    for (id, name) in names.iter().enumerate() {
        source.execute(&format!(r#"CREATE TABLE t{id} ("a ""b"",c" int); INSERT INTO t{id} VALUES ({id})"#));
        objects.push(format!(r#"t{id}: {{target_table: "{name}"}}"#));
    }
    let project =
        project(&source, "format: csv", &format!("target_schema: ..\nobjects: {{{}}}", objects.join(", ")));
    project.run(&["run"]).success();
    let is_expected = |name: &String| {
        name.starts_with("out/%2E%2E/") || name.starts_with(".strandline/") || name == "strandline.yaml"
    };
    assert!(files_in(&project, ".").iter().all(is_expected), "{:?}", files_in(&project, "."));
    let mut contents: Vec<String> =
        outputs(&project).iter().map(|name| project.read(&format!("out/{name}"))).collect();
    contents.sort();
    contents.dedup();
    assert_eq!(contents.len(), objects.len());
    assert_eq!(contents[0], "\"a \"\"b\"\",c\"\r\n0\r\n");
}
