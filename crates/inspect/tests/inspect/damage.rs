//! Files that are damaged, foreign or hostile.

use flow_bench_base::limits::STREAM_LINE_BYTES;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::claude_logs::{delegating, session};
use crate::claude_streams::two_stages;
use crate::support::*;
use crate::{codex, opencode};

fn samples() -> [Vec<Value>; 5] {
    let exec = codex::exec(&[], json!({"input_tokens": 5, "output_tokens": 5}));
    [two_stages(), delegating(), exec, codex::rollout(), opencode::stream()]
}

#[test]
fn a_byte_order_mark_carriage_returns_and_blank_lines_change_nothing() {
    for sample in samples() {
        let text = format!("\u{feff}\r\n{}", lines(&sample).replace('\n', "\r\n \r\n"));
        assert_eq!(Folder::new().with_bytes("one.jsonl", text.trim_end()).inspect(), inspect_one(&sample));
    }
}

#[test]
fn what_cannot_be_read_is_counted_and_the_rest_is_kept() {
    for sample in samples().iter().map(|sample| lines(sample)) {
        let text =
            format!("[warn] starting\n{{\"type\":\"novel\",\"message\":7}}\n{sample}{{\"type\":\"assis");
        let run = Folder::new().with_bytes("one.jsonl", text).inspect();
        assert_eq!(run.stages.total, Folder::new().with_bytes("one.jsonl", sample).inspect().stages.total);
        assert_eq!((run.counts.malformed_lines, run.counts.torn_lines, run.lower_bound), (1, 1, true));
        assert_says(&run, "1 event of an unknown type: novel");
    }
}

#[test]
fn a_line_is_read_up_to_the_limit_and_skipped_beyond_it() {
    for (excess, input) in [(0, 111), (1, 101)] {
        let line = |id, input| lines(&session("s", &[assistant(id, input, 0, &[])]));
        let long = line("b", 10);
        let padding = " ".repeat(STREAM_LINE_BYTES + excess - long.trim_end().len());
        let run =
            Folder::new().with_bytes("s.jsonl", line("a", 1) + &padding + &long + &line("c", 100)).inspect();
        assert_eq!((run.stages.total.tokens.input, run.counts.oversized_lines), (input, excess));
    }
}

#[test]
fn a_file_that_is_no_transcript_gets_its_name_the_cause_and_the_fix() {
    let files: [(&[u8], &str); 6] = [
        (b" \n", "it is empty"),
        (b"# Notes\n", "it is not JSON"),
        (b"\x89PNG\r\n\0\xff", "it is not JSON"),
        (b"{\n  \"type\": \"module\"\n}\n", "its JSON is not that of"),
        (b"[\n{\"info\":\n", "its JSON is broken at line 3"),
        (b"\x28\xb5\x2f\xfd\0", "it is damaged"),
    ];
    for (bytes, cause) in files {
        let folder = Folder::new().with_bytes("odd.jsonl", bytes);
        let said = |path| folder.try_inspect(&[path]).unwrap_err().to_string();
        let message = said("odd.jsonl");
        assert!(message.contains(&format!("odd.jsonl: is not a transcript: {cause}")), "{message}");
        assert!(message.contains("; name a session log"), "{message}");
        assert!(said("").contains("has no transcript"));
        assert!(said("absent").contains("absent: cannot be read"));
    }
}

#[test]
fn no_escape_reaches_the_terminal() {
    let hostile = "a\u{1b}[2J\u{9b}\u{202e}\nb";
    let mut last = assistant("b", 1, 1, &[]);
    last["message"]["model"] = hostile.into();
    let records =
        [assistant("a", 1, 1, &[skill("t", hostile)]), answer("t", ""), last, json!({"type": hostile})];
    let table = table(&inspect_one(&records));
    assert_eq!(table.matches("a\u{fffd}[2J\u{fffd}\u{fffd}").count(), 4, "{table}");
    assert!(!table.contains(['\u{1b}', '\u{9b}', '\u{202e}']));
}

/// The JSON pointer of every value in `value`.
fn pointers(value: &Value, at: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        Value::Object(fields) => fields.iter().map(|(key, item)| (key.clone(), item)).collect(),
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(key, child)| pointers(child, &format!("{at}/{key}")));
    below.chain([at.into()]).collect()
}

fn mutated() -> impl Strategy<Value = Vec<Value>> {
    let odd =
        vec![json!(null), json!(0), json!(-1), json!(7_777), json!(0.25), json!("s"), json!([]), json!({})];
    let changes = prop::collection::vec((any::<[Index; 3]>(), prop::sample::select(odd), 0..4), 0..8);
    (prop::sample::select(samples().to_vec()), changes).prop_map(|(mut records, changes)| {
        for ([one, other, field], value, change) in changes {
            let (one, other) = (one.index(records.len()), other.index(records.len()));
            match change {
                0 => records.swap(one, other),
                1 => records.insert(other, records[one].clone()),
                _ => {
                    let pointer = field.get(&pointers(&records[one], "")).clone();
                    *records[one].pointer_mut(&pointer).unwrap() = value;
                }
            }
        }
        records
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 1_000, failure_persistence: None, ..ProptestConfig::default() })]

    /// `try_inspect` checks the sums.
    #[test]
    fn stages_and_turns_sum_to_the_total_whatever_the_damage(first in mutated(), second in mutated(), cut: Index) {
        let torn = lines(&second).into_bytes();
        let folder = Folder::new().with("1.jsonl", &first).with_bytes("2.jsonl", &torn[..=cut.index(torn.len())]);
        if let Ok(inspection) = folder.try_inspect(&[""]) {
            prop_assert!(table(&inspection).contains("Total"));
        }
    }
}

#[test]
fn the_largest_numbers_do_not_overflow() {
    for sample in samples() {
        for huge in [json!(u64::MAX), json!(i64::MAX), json!(i64::MIN), json!(1e300)] {
            let mut records = Value::from([sample.clone(), sample.clone()].concat());
            for pointer in pointers(&records, "") {
                let value = records.pointer_mut(&pointer).unwrap();
                if value.is_number() {
                    *value = huge.clone();
                }
            }
            let folder = Folder::new().with("one.jsonl", records.as_array().unwrap());
            assert!(table(&folder.inspect_with(&Default::default())).contains("Total"));
        }
    }
}
