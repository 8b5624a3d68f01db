//! Builds transcripts, and checks what holds for every inspection.

use std::fs;
use std::path::PathBuf;

use flow_bench_inspect::{InspectError, Inspection, Options, inspect};
use flow_bench_protocol::stored::inspection::By;
use flow_bench_protocol::stored::usage::{Usage, Usd};
use serde_json::{Value, json};
use tempfile::TempDir;

/// $2 a million for input, $10 for output, $0.10 for cache reads and $2.50 for cache writes.
pub const MODEL: &str = "claude-sonnet-5-5";

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn with(self, name: &str, records: &[Value]) -> Self {
        self.with_bytes(name, lines(records))
    }

    pub fn with_bytes(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub fn try_inspect(&self, names: &[&str]) -> Result<Inspection, InspectError> {
        let paths: Vec<_> = names.iter().map(|name| self.path(name)).collect();
        inspect(&paths, &Options::default()).inspect(assert_sums)
    }

    pub fn inspect_with(&self, options: &Options) -> Inspection {
        inspect(&[self.path("")], options).unwrap()
    }

    /// Also checks that every split of the bill has all of it.
    pub fn inspect(&self) -> Inspection {
        for by in [By::Session, By::Project, By::Day, By::Model] {
            let Inspection { parts, stages, .. } =
                self.inspect_with(&Options { by: Some(by), ..Options::default() });
            let tokens = parts.iter().map(|part| part.tokens.total()).fold(0, u64::saturating_add);
            let off =
                parts.iter().filter_map(|part| part.usd).sum::<Usd>() - stages.total.usd.unwrap_or_default();
            assert!(
                tokens == stages.total.tokens.total() && off.dollars().abs() < 1e-6,
                "{by:?}: {parts:#?}"
            );
        }
        self.try_inspect(&[""]).unwrap()
    }
}

pub fn inspect_one(records: &[Value]) -> Inspection {
    Folder::new().with("one.jsonl", records).inspect()
}

pub fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

pub fn assert_sums(inspection: &Inspection) {
    let stages = &inspection.stages;
    let by_stage: Usage = stages.stages.iter().map(|stage| stage.usage).sum();
    let by_turn: Usage = stages.turns.iter().map(|turn| turn.usage).sum();
    for sum in [by_stage, by_turn] {
        assert_eq!(sum.tokens, stages.total.tokens, "{stages:#?}");
        assert!(sum.usd.is_none() || stages.stages.is_empty() || sum.usd == stages.total.usd, "{stages:#?}");
        assert!((sum.wall_s - stages.total.wall_s).abs() <= 1e-6 * (1.0 + sum.wall_s), "{stages:#?}");
    }
    let by_item: Usd = stages.items.iter().filter_map(|item| item.usd).sum();
    assert_eq!(by_item, stages.total.usd.unwrap_or_default(), "{stages:#?}");
    assert_eq!(stages.models.values().copied().sum::<Usage>().tokens, stages.total.tokens);
}

/// Input, output, cache reads and cache writes.
pub fn tokens(usage: &Usage) -> [u64; 4] {
    [usage.tokens.input, usage.tokens.output, usage.tokens.cache_read, usage.tokens.cache_write]
}

pub fn dollars(usage: &Usage) -> Option<f64> {
    usage.usd.map(Usd::dollars)
}

/// Each stage's name, input and output.
pub fn rows(inspection: &Inspection) -> Vec<(&str, u64, u64)> {
    let stages = inspection.stages.stages.iter();
    stages.map(|stage| (stage.name.as_str(), stage.usage.tokens.input, stage.usage.tokens.output)).collect()
}

#[track_caller]
pub fn assert_says(inspection: &Inspection, words: &str) {
    let caveats = &inspection.stages.caveats;
    assert!(caveats.iter().any(|caveat| caveat.contains(words)), "no `{words}` in {caveats:#?}");
}

/// `record` with more fields.
pub fn with(mut record: Value, fields: Value) -> Value {
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    record
}

pub fn assistant(id: &str, input: u64, output: u64, blocks: &[Value]) -> Value {
    let usage = json!({"input_tokens": input, "output_tokens": output});
    let message = json!({"id": id, "role": "assistant", "model": MODEL, "content": blocks, "usage": usage});
    json!({"type": "assistant", "message": message})
}

pub fn call(id: &str, tool: &str, input: Value) -> Value {
    json!({"type": "tool_use", "id": id, "name": tool, "input": input})
}

pub fn skill(id: &str, name: &str) -> Value {
    call(id, "Skill", json!({"skill": name}))
}

pub fn user(content: impl Into<Value>) -> Value {
    json!({"type": "user", "message": {"role": "user", "content": content.into()}})
}

pub fn answer(call: &str, text: &str) -> Value {
    user(json!([{"type": "tool_result", "tool_use_id": call, "content": text}]))
}

pub fn init(session: &str, version: &str) -> Value {
    json!({"type": "system", "subtype": "init", "session_id": session, "claude_code_version": version})
}

pub fn result(session: &str, usd: f64) -> Value {
    json!({"type": "result", "subtype": "success", "session_id": session, "total_cost_usd": usd})
}

/// A result for the session `s`. `all` and `main` are each an input and an output.
pub fn full_result(usd: f64, all: [u64; 2], main: [u64; 2]) -> Value {
    let usage = json!({"input_tokens": main[0], "output_tokens": main[1]});
    with(result("s", usd), json!({"modelUsage": model_usage(usd, all), "usage": usage}))
}

pub fn model_usage(usd: f64, [input, output]: [u64; 2]) -> Value {
    json!({MODEL: {"inputTokens": input, "outputTokens": output, "costUSD": usd}})
}

pub fn shown(found: &Inspection) -> flow_bench_report::Inspected<'_> {
    flow_bench_report::Inspected {
        sources: found.sources(),
        findings: &found.findings,
        stages: &found.stages,
        split: found.by.map(|by| (by, &found.parts[..])),
        never_loaded: &found.never_loaded,
        is_lower_bound: found.lower_bound,
    }
}

/// What `inspect` prints.
pub fn table(inspection: &Inspection) -> String {
    shown(inspection).text()
}
