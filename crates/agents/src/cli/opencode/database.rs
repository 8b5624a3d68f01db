//! OpenCode's `opencode.db`, read into the records of `opencode export`.
//!
//! A message's or a part's `data` is the export's JSON without its ids. The same file holds logins, in tables
//! that no query here reads.

use crate::cli::log::Database;

pub const DATABASE: Database = Database {
    tables: &["session", "message", "part"],
    sessions: "SELECT id FROM session WHERE id IN (SELECT session_id FROM message) ORDER BY time_created, id",
    records: &[HEADING, MESSAGES],
    unread_sessions: ("session_message", IN_THE_NEWER_TABLE_ALONE),
};

const HEADING: &str = "
    SELECT json_object(
        'info', json_object('id', id, 'parentID', parent_id, 'directory', directory,
            'time', json_object('created', time_created)),
        'first', json_object('info', json_object('time', json_object('created', (
            SELECT min(iif(json_valid(data), data ->> '$.time.created', NULL)) FROM message WHERE session_id = ?1
        )))))
    FROM session WHERE id = ?1";

/// Broken JSON is passed on as it is, so that it spoils only its own message.
const MESSAGES: &str = r#"
    SELECT '{"info":' || iif(json_valid(data), json_set(data, '$.id', id), data) || ',"parts":[' || (
        SELECT coalesce(group_concat(iif(json_valid(data), json_set(data, '$.id', id), data), ',' ORDER BY id), '')
        FROM part WHERE message_id = message.id
    ) || ']}'
    FROM message WHERE session_id = ?1 ORDER BY time_created, id"#;

/// OpenCode 1.19 has this table for a coming format, and its own commands leave it empty.
const IN_THE_NEWER_TABLE_ALONE: &str = "
    SELECT DISTINCT session_id FROM session_message
    WHERE type = 'assistant' AND session_id NOT IN (SELECT session_id FROM message)";
