//! Logs that are compressed, in a database, behind a link or beyond reading.

use std::fs;
use std::os::unix::fs::symlink;

use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::claude_logs::session;
use crate::codex::rollout;
use crate::support::*;

fn compressed(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 0).unwrap()
}

fn one_request(id: &str, input: u64) -> String {
    lines(&session(id, &[assistant(id, input, 0, &[])]))
}

#[test]
fn a_log_is_the_same_compressed_in_utf_16_or_with_a_copy_beside_it() {
    let (text, plain) = (lines(&rollout()), inspect_one(&rollout()));
    let wide: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let (start, end) = text.split_at(text.len() / 2);
    for (name, bytes) in [
        ("old.jsonl.zst", compressed(&text)),
        ("two-frames.jsonl.zst", [compressed(start), compressed(end)].concat()),
        ("WIDE.JSONL", wide),
        ("saved.log", text.clone().into()),
    ] {
        let folder = Folder::new().with_bytes(name, bytes);
        assert_eq!(
            [folder.inspect(), folder.try_inspect(&[name]).unwrap()],
            [plain.clone(), plain.clone()],
            "{name}"
        );
    }
    let both = Folder::new().with_bytes("a.jsonl", &text).with_bytes("a.jsonl.zst", compressed(&text));
    assert_eq!(both.inspect().stages.total, plain.stages.total);
}

#[test]
fn a_compressed_log_that_is_cut_short_keeps_its_start_as_a_lower_bound() {
    let rest = compressed(&one_request("b", 10));
    let cut = [&compressed(&one_request("a", 1))[..], &rest[..rest.len() / 2]].concat();
    let run = Folder::new().with_bytes("s.jsonl.zst", cut).inspect();
    assert_eq!((run.stages.total.tokens.input, run.lower_bound), (1, true));
}

#[test]
fn a_file_that_is_named_like_a_log_is_read_or_else_named() {
    let elsewhere = Folder::new().with_bytes("far.jsonl", one_request("far", 10));
    let folder = Folder::new().with_bytes("a.jsonl", one_request("a", 1)).with_bytes("build.log", "ok\n");
    symlink(elsewhere.path(""), folder.path("linked")).unwrap();
    symlink(folder.path(""), folder.path("circle")).unwrap();
    let run = folder.inspect();
    assert_eq!((run.stages.total.tokens.input, run.counts.other_files, run.lower_bound), (11, 1, false));

    symlink("nowhere", folder.path("gone.jsonl")).unwrap();
    let run = folder
        .with_bytes("b.jsonl.gz", b"\x1f\x8b\x08\0\xff")
        .with_bytes("c.jsonl.zst", b"\x28\xb5\x2f\xfd\xff\xff\xff\xff")
        .with_bytes("opencode.db", b"SQLite format 3\0 and no more")
        .inspect();
    assert_eq!((run.stages.total.tokens.input, run.lower_bound), (11, true));
    for name in ["b.jsonl.gz", "c.jsonl.zst", "gone.jsonl", "opencode.db"] {
        assert_says(&run, &format!("work in {name} is left out"));
    }
}

/// The columns that are read, as OpenCode 1.19.5 has them.
fn database(folder: &Folder, name: &str) -> Connection {
    let database = Connection::open(folder.path(name)).unwrap();
    database
        .execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
             CREATE TABLE session (id TEXT PRIMARY KEY, parent_id TEXT, time_created INTEGER, directory TEXT);
             CREATE TABLE message (id TEXT PRIMARY KEY, session_id TEXT, time_created INTEGER, data TEXT);
             CREATE TABLE part (id TEXT PRIMARY KEY, message_id TEXT, data TEXT);
             CREATE TABLE session_message (session_id TEXT, type TEXT);",
        )
        .unwrap();
    database
}

fn add_session(database: &Connection, id: &str, parent: Option<&str>, created: i64) {
    database.execute("INSERT INTO session VALUES (?, ?, ?, '/shop')", params![id, parent, created]).unwrap();
}

/// A request that costs a cent for each token of input. Its parts are stored last first.
fn add_request(database: &Connection, session: &str, at: i64, input: u32, tools: &[Value]) {
    let usage = json!({"tokens": {"input": input, "output": 1}, "cost": f64::from(input) / 100.0});
    let info = json!({"role": "assistant", "modelID": MODEL, "time": {"created": at, "completed": at + 1}});
    let id = format!("{session}-{at}");
    let data = with(info, usage.clone()).to_string();
    database.execute("INSERT INTO message VALUES (?, ?, ?, ?)", params![id, session, at, data]).unwrap();
    let parts = [tools, &[with(usage, json!({"type": "step-finish"}))]].concat();
    for (number, part) in parts.iter().enumerate().rev() {
        let values = params![format!("{id}-{number}"), id, part.to_string()];
        database.execute("INSERT INTO part VALUES (?, ?, ?)", values).unwrap();
    }
}

fn tool(name: &str, input: Value) -> Value {
    let state = json!({"status": "completed", "input": input, "metadata": {"sessionId": "child"}});
    json!({"type": "tool", "tool": name, "callID": name, "state": state})
}

#[test]
fn opencodes_database_is_read_while_it_is_open_and_after_and_is_left_as_it_was() {
    let (folder, name) = (Folder::new(), "50% of ?#.db");
    let writer = database(&folder, name);
    add_session(&writer, "main", None, 10);
    add_request(&writer, "main", 30, 20, &[tool("task", json!({}))]);
    add_request(&writer, "main", 20, 1, &[tool("skill", json!({"name": "plan"}))]);
    add_session(&writer, "child", Some("main"), 40);
    add_request(&writer, "child", 50, 300, &[]);
    add_session(&writer, "fork", None, 60);
    add_request(&writer, "fork", 20, 1, &[]);
    add_request(&writer, "fork", 70, 4_000, &[]);
    add_session(&writer, "unused", None, 80);
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    add_request(&writer, "main", 90, 50_000, &[]);

    assert!(fs::metadata(folder.path(&format!("{name}-wal"))).unwrap().len() > 0);
    let run = folder.inspect();
    assert_eq!(rows(&run), [("direct", 4_001, 2), ("plan", 320, 2)]);
    assert_eq!((dollars(&run.stages.total), run.lower_bound), (Some(43.21), false));
    assert_eq!(run.sources(), "2 sessions in 1 file (3 opencode-log)");

    drop(writer);
    let before = fs::read(folder.path(name)).unwrap();
    assert_eq!(folder.try_inspect(&[name]).unwrap(), run);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
    assert_eq!(fs::read(folder.path(name)).unwrap(), before);
}

#[test]
fn what_cannot_be_read_of_a_database_makes_a_lower_bound() {
    for (damage, words) in [
        ("UPDATE part SET data = '{' WHERE message_id = 's-3'", "1 malformed line"),
        (
            "DELETE FROM message WHERE id = 's-3'; INSERT INTO session_message VALUES ('new', 'assistant')",
            "1 session in an unknown form",
        ),
    ] {
        let folder = Folder::new();
        let writer = database(&folder, "opencode.db");
        add_session(&writer, "s", None, 1);
        add_request(&writer, "s", 2, 1, &[]);
        add_request(&writer, "s", 3, 10, &[]);
        writer.execute_batch(damage).unwrap();
        let run = folder.inspect();
        assert_eq!((run.stages.total.tokens.input, run.lower_bound), (1, true));
        assert_says(&run, words);
    }
    let folder = Folder::new();
    Connection::open(folder.path("shop.db")).unwrap().execute_batch("CREATE TABLE session (id)").unwrap();
    assert!(
        folder.try_inspect(&["shop.db"]).unwrap_err().to_string().contains("its tables are not those of")
    );
}
