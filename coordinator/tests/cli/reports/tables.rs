//! `import runs`: tables as people save them.

use serde_json::{Value, json};

use crate::support::*;

const CLEAN: &str = "config,task,rep,score,usd,wall_s\n\
    pack,a,1,1,0.5,20\npack,b,1,0.25,1.5,\nbare,a,1,0,0.25,10\nbare,b,1,,0.75,30\n";

async fn import(world: &World, name: &str, text: &str, flags: &str) -> Ran {
    world.write(name, text);
    world.run(format!("import runs {name} --out out-{name} {flags}").trim()).await
}

fn figures(world: &World, name: &str) -> Value {
    let results = world.json(&format!("out-{name}/results.json"));
    json!([results["baseline"], results["configs"], results["comparisons"], results["spend"]])
}

#[tokio::test]
async fn every_form_of_a_table_gives_the_same_batch_and_an_empty_cell_is_unknown() {
    let world = World::new();
    import(&world, "clean.csv", CLEAN, "").await.exits(0).says("Imported 4 runs");
    let results = world.json("out-clean.csv/results.json");
    assert_eq!(results["baseline"], "bare");
    assert_eq!(
        [&results["configs"]["pack"]["score"]["mean"], &results["configs"]["pack"]["solved"]["mean"]],
        [0.625, 0.5]
    );
    assert_eq!(
        [&results["configs"]["bare"]["score"]["n"], &results["configs"]["pack"]["wall_s"]["n"]],
        [1, 1]
    );
    assert_eq!(results["configs"]["pack"]["wall_s"]["mean"], 20.0);
    // The run with no score is in no config's cost, and is spend.
    assert_eq!([&results["configs"]["bare"]["usd"]["mean"], &results["spend"]["usd"]], [0.25, 3.0]);

    let spreadsheet = "\u{feff}sep=;\r\nOur runs;;;;;;\r\n\r\n Config ;TASK;Rep;Score;USD;Wall S;\r\n\
        pack;a;1;TRUE;$0,5;20;\r\n;;;;;;\r\n# a note\r\npack;b;1,0;25%;\"1,5\";N/A;\r\nbare;a;1;false;0,25;10;\r\nbare;b;1;;0,75;30;";
    let objects = [
        json!({"arm": "pack", "task": "a", "ok": true, "bill": {"usd": 0.5}, "wall_s": 20, "set": 1}),
        json!({"arm": "pack", "task": "b", "ok": 0.25, "bill": {"usd": "1.5"}, "set": 1}),
        json!({"arm": "bare", "task": "a", "ok": false, "bill": {"usd": 0.25}, "wall_s": 10, "set": 2}),
        json!({"arm": "bare", "task": "b", "ok": null, "bill": {"usd": 0.75}, "wall_s": 30, "set": 2}),
        json!({"arm": "bare", "task": "b", "ok": 7, "set": 3}),
    ];
    let flags = "--field config=arm --field score=ok --field usd=bill.usd --where set=1 --where set=2";
    let lines: String = objects.iter().map(|object| format!("{object}\r\n\n")).collect();
    let forms = [
        ("sheet.csv", spreadsheet.to_owned(), ""),
        ("tabs.txt", CLEAN.replace(',', "\t"), ""),
        ("array.json", json!(objects).to_string(), flags),
        ("lines.jsonl", lines, flags),
    ];
    for (name, text, flags) in forms {
        import(&world, name, &text, flags).await.exits(0);
        assert_eq!(figures(&world, name), figures(&world, "clean.csv"), "{name}");
    }
    for (number, object) in objects.iter().enumerate() {
        world.write(&format!("folder/{number}.json"), &format!("{object:#}"));
    }
    world.run(&format!("import runs folder --out out-folder {flags}")).await.exits(0);
    assert_eq!(figures(&world, "folder"), figures(&world, "clean.csv"));
}

#[tokio::test]
async fn a_bad_table_names_its_row_and_cause_and_writes_nothing() {
    let world = World::new();
    let with = |row: &str| format!("{CLEAN}\n{row}\n");
    let cases = [
        (with("pack,a,1,1,1,1"), "", "t.csv:7: this is a duplicate of t.csv:2"),
        (with("pack,c,1,80,1,1"), "", "t.csv:7: score `80` is out of range"),
        (with("pack,c,1,1,-0.1,1"), "", "t.csv:7: usd `-0.1` is negative"),
        (with("pack,c,1,1,inf,1"), "", "t.csv:7: usd `inf` is not a number"),
        (with("pack,c,1,1,1,\"1,234\""), "", "t.csv:7: wall_s `1,234` has a comma"),
        (with("pack,c,1,1,0,5,9"), "", "t.csv:7: this row has 7 cells"),
        (with("pack,c,1"), "", "t.csv:7: this row has 3 cells"),
        (with("Total,,,,3,"), "", "t.csv:7: task is empty"),
        (with("Pack,c,1,1,1,1"), "", "t.csv:7: the config `Pack` is spelt `pack` at t.csv:2"),
        (CLEAN.replace("config", "arm"), "", "no field `config`; its fields are `arm`, `task`, `rep`"),
        (CLEAN.replace("wall_s", "USD"), "", "more than one field `usd`"),
        (CLEAN.into(), "--field usd=cost", "no field `cost`"),
        (CLEAN.into(), "--field cost=usd", "no field named `cost`"),
        (CLEAN.into(), "--where task=c", "its values are `a`, `b`"),
        (CLEAN.into(), "--baseline baer", "did you mean `bare`?"),
        ("config,task\n".into(), "", "it has no runs"),
        (String::new(), "", "it is empty"),
    ];
    for (text, flags, message) in cases {
        import(&world, "t.csv", &text, flags).await.exits(2).says(message);
    }
    let bad_line = "{\"config\":\"a\",\"task\":\"t\"}\n\n{\"config\":\"a\",\"task\":\"t\",\"score\":2}\n";
    import(&world, "t.jsonl", bad_line, "").await.exits(2).says("t.jsonl:3: score `2`");
    import(&world, "t.json", &"[".repeat(10_000), "").await.exits(2).says("recursion limit");
    assert!(!world.path("out-t.csv").exists());
}
