//! Sessions that a CLI keeps in SQLite. The database is only read, and its CLI may have it open.

use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use flow_bench_agents::cli::log::Database;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, Result};

pub const FIRST_BYTES: &[u8] = b"SQLite format 3\0";

/// A session in a database.
#[derive(Clone)]
pub struct StoredSession {
    pub schema: &'static Database,
    pub id: String,
}

pub struct DatabaseReader(Connection);

impl DatabaseReader {
    pub fn open(path: &Path) -> Result<Self> {
        // Even a reader makes SQLite create a write-ahead log and its index, and leave them there. A
        // database without such a log is complete and has no writer, so it is read as a plain file.
        let mut log = path.as_os_str().to_owned();
        log.push("-wal");
        let mode = if Path::new(&log).exists() { "mode=ro" } else { "immutable=1" };
        let uri = format!("file:{}?{mode}", percent_encode(path.as_os_str().as_bytes(), NON_ALPHANUMERIC));
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection = Connection::open_with_flags(uri, flags)?;
        // A view under a table's name could run without end.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
        Ok(Self(connection))
    }

    /// The ids that a query gives.
    pub fn ids(&self, query: &str) -> Result<Vec<String>> {
        self.0.prepare(query)?.query_map([], |row| row.get(0))?.collect()
    }

    /// Hands over the session's records in order, until `take` has had enough.
    pub fn records(
        &self,
        session: &StoredSession,
        mut take: impl FnMut(&[u8]) -> ControlFlow<()>,
    ) -> Result<()> {
        for query in session.schema.records {
            let mut statement = self.0.prepare(query)?;
            let mut rows = statement.query([&session.id])?;
            while let Some(row) = rows.next()? {
                if take(row.get_ref(0)?.as_bytes().unwrap_or_default()).is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}
