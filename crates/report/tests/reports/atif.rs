//! Exports of a made-up batch.
#![allow(clippy::unwrap_used, reason = "a test that cannot go on should stop")]

use std::fs;
use std::path::PathBuf;

use flow_bench_base::text::json_line;
use flow_bench_protocol::stored::batch::{Derivation, Derived};
use flow_bench_protocol::stored::ledger::{Actor, LedgerLine, Thread};
use flow_bench_protocol::stored::prices::Billed;
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_protocol::stored::usage::Tokens;
use flow_bench_report::atif::export;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Fixture, end_as};

struct World(TempDir);

impl World {
    /// Two runs alike. In each the agent delegates, the owner answers, and the agent finishes.
    fn new(change: impl FnOnce(&mut Fixture, &mut Vec<LedgerLine>)) -> Self {
        let tokens = Tokens { input: 1, output: 20, cache_read: 300, cache_write: 4_000 };
        let line = |seq, turn, stage: &str| LedgerLine {
            seq,
            turn,
            stage: stage.into(),
            billed: Billed { tokens, ..Billed::default() },
            usd: Some(0.25.into()),
            ..LedgerLine::default()
        };
        let mut ledger = vec![
            line(1, 1, "direct"),
            LedgerLine { thread: Thread::Subagent("kid".into()), ..line(2, 1, "direct") },
            LedgerLine { actor: Actor::Owner, ..line(3, 1, "direct") },
            line(4, 2, "plan"),
        ];
        let mut fixture = Fixture::new();
        for _ in 0..2 {
            fixture.run("bare", 5, 0.75).stages.total.tokens =
                Tokens { input: 3, output: 60, cache_read: 900, cache_write: 12_000 };
        }
        change(&mut fixture, &mut ledger);

        let exchange = |seq: u32, results: &[&str], response: Value| {
            let result = |id: &&str| json!({"call_id": id, "text": format!("from {id}"), "is_error": false});
            json!({"version": 1, "seq": seq, "results": results.iter().map(result).collect::<Vec<_>>(), "response": response})
        };
        let call = json!({"type": "tool_call", "id": "c", "name": "exec", "input": "spawn()"});
        // In the order in which they ended.
        let exchanges = [
            exchange(2, &[], json!([{"type": "text", "text": "Found."}])),
            exchange(1, &[], json!([{"type": "thinking", "text": "Hm."}, call])),
            exchange(3, &[], json!([{"type": "text", "text": "The owner's words."}])),
            exchange(4, &["c", "lost"], json!([{"type": "text", "text": "Done."}])),
        ];
        let turn = |turn: u32, prompt: &str| json!({"version": 1, "turn": turn, "step": 1, "prompt": prompt, "message": "", "documents": []});
        let world = Self(tempfile::tempdir().unwrap());
        fixture.write(&world.path("batch"));
        for run in ["bare-r1", "bare-r2"].map(|run| world.path("batch/runs").join(run)) {
            fs::create_dir_all(&run).unwrap();
            let write = |name: &str, text: String| fs::write(run.join(name), text).unwrap();
            write("ledger.jsonl", ledger.iter().map(json_line).collect());
            write("exchanges.jsonl", exchanges.iter().map(json_line).collect());
            write(
                "conversation.jsonl",
                [turn(1, "Add it."), turn(2, "Cents.")].iter().map(json_line).collect(),
            );
        }
        world
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn export(&self, runs: &[&str]) -> Result<Vec<PathBuf>, String> {
        let runs: Vec<String> = runs.iter().map(|run| run.to_string()).collect();
        export(&self.path("batch"), &self.path("out"), &runs).map_err(|error| error.to_string())
    }

    fn trajectory(&self) -> Value {
        serde_json::from_slice(&fs::read(&self.export(&["bare-r1"]).unwrap()[0]).unwrap()).unwrap()
    }

    #[track_caller]
    fn refuses(&self, runs: &[&str], words: &str) {
        let message = self.export(runs).unwrap_err();
        assert!(message.contains(words), "{message}");
        assert!(!self.path("out/bare-r1.json").exists());
    }
}

fn column(trajectory: &Value, pointer: &str) -> Value {
    trajectory["steps"].as_array().unwrap().iter().map(|step| json!(step.pointer(pointer))).collect()
}

#[test]
fn prompts_and_the_agents_requests_are_steps_and_a_result_sits_with_its_call() {
    let trajectory = World::new(|_, _| ()).trajectory();
    let column = |pointer| column(&trajectory, pointer);
    assert_eq!(column("/step_id"), json!([1, 2, 3, 4, 5, 6]));
    assert_eq!(column("/source"), json!(["user", "agent", "agent", "user", "system", "agent"]));
    assert_eq!(column("/extra/stage"), json!([null, "direct", "direct", null, null, "plan"]));
    assert_eq!(column("/extra/is_sidechain"), json!([null, false, true, null, null, false]));
    assert_eq!(column("/extra/from"), json!(["suite", null, null, "owner", null, null]));
    assert_eq!(
        column("/observation/results/0/content"),
        json!([null, "from c", null, null, "from lost", null])
    );
    assert_eq!(column("/observation/results/0/source_call_id"), json!([null, "c", null, null, null, null]));
    let step = &trajectory["steps"][1];
    assert_eq!(
        (&step["reasoning_content"], &step["tool_calls"][0]["arguments"]),
        (&json!("Hm."), &json!({"input": "spawn()"}))
    );
    assert_eq!((&column("/message")[2], &column("/message")[5]), (&json!("Found."), &json!("Done.")));
}

#[test]
fn prompt_tokens_include_the_cache_and_totals_leave_out_the_owner() {
    let trajectory = World::new(|_, _| ()).trajectory();
    assert_eq!(
        trajectory["steps"][1]["metrics"],
        json!({"prompt_tokens": 4_301, "completion_tokens": 20, "cached_tokens": 300, "cost_usd": 0.25,
               "extra": {"cache_creation_input_tokens": 4_000}})
    );
    assert_eq!(
        trajectory["final_metrics"],
        json!({"total_prompt_tokens": 12_903, "total_completion_tokens": 60, "total_cached_tokens": 900,
               "total_cost_usd": 0.75, "total_steps": 6, "extra": {"total_cache_creation_input_tokens": 12_000}})
    );
}

#[test]
fn an_unknown_cost_is_left_out() {
    let trajectory = World::new(|_, ledger| ledger[0].usd = None).trajectory();
    assert_eq!(column(&trajectory, "/metrics/cost_usd"), json!([null, null, 0.25, null, null, 0.25]));
    assert_eq!(trajectory["final_metrics"].get("total_cost_usd"), None);
}

#[test]
fn a_rehearsal_and_a_replay_say_so() {
    let marks = |rehearsal, by: Option<Derivation>| {
        let derived = by.map(|by| Derived { by, from: "other".into() });
        let world = World::new(|fixture, _| {
            fixture.batch.rehearsal = rehearsal;
            fixture.batch.derived = derived;
        });
        let trajectory = world.trajectory();
        let notice = trajectory["notes"].as_str().and_then(|notes| notes.split(':').next());
        json!([notice, trajectory["extra"]["rehearsal"], trajectory["extra"]["replay"]])
    };
    assert_eq!(marks(false, Some(Derivation::Regrade)), json!([null, false, false]));
    assert_eq!(marks(true, None), json!(["REHEARSAL", true, false]));
    assert_eq!(marks(true, Some(Derivation::Replay)), json!(["REPLAY", true, true]));
}

#[test]
fn nothing_is_overwritten() {
    let world = World::new(|_, _| ());
    fs::create_dir(world.path("out")).unwrap();
    fs::write(world.path("out/bare-r2.json"), "mine").unwrap();
    world.refuses(&[], "bare-r2.json: exists already");
    assert_eq!(fs::read_to_string(world.path("out/bare-r2.json")).unwrap(), "mine");
}

#[test]
fn an_incomplete_batch_exports_only_the_finished_runs_that_are_named() {
    let world = World::new(|fixture, _| {
        end_as(&mut fixture.records[1], Outcome::Cancelled);
        fixture.plan("bare", "F1");
    });
    world.refuses(&[], "the batch is incomplete: bare-r2, bare-r3 did not finish");
    world.refuses(&["bare-r1", "bare-r9"], "no run named `bare-r9`");
    assert_eq!(world.export(&["bare-r1", "bare-r1"]), Ok(vec![world.path("out/bare-r1.json")]));
}

#[test]
fn a_missing_or_shortened_file_is_named() {
    let world = World::new(|_, _| ());
    let ledger = world.path("batch/runs/bare-r2/ledger.jsonl");
    let text = fs::read_to_string(&ledger).unwrap();
    fs::write(&ledger, &text[..text.len() - 9]).unwrap();
    world.refuses(&[], "ledger.jsonl:4: is cut short");
    fs::write(&ledger, text.lines().next().unwrap()).unwrap();
    world.refuses(&[], "ledger.jsonl: does not agree");
    fs::remove_file(&ledger).unwrap();
    world.refuses(&[], "ledger.jsonl: is missing");
}

#[test]
fn a_runs_name_cannot_lead_out_of_the_folder() {
    let world = World::new(|fixture, _| {
        fixture.batch.runs[1].name = "../runs/bare-r2".into();
        fixture.records[1].name = "../runs/bare-r2".into();
    });
    world.refuses(&[], "is not a plain file name");
}
