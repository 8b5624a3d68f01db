//! Whether a Redis can be trusted with paid runs.

use super::link::{Lane, RedisLink};
use crate::{QueueError, Result};

const OLDEST_MAJOR_VERSION: u32 = 7;

/// Reads `INFO`, since hosted servers often disable `CONFIG`.
pub async fn check(link: &RedisLink) -> Result<()> {
    let info: String = link.command(Lane::Control, &redis::cmd("INFO")).await?;
    let url = &link.redacted_url;
    if let Some(objection) = objection(&info) {
        return Err(QueueError::passing(format!("Redis at {url} {objection}")));
    }
    if field(&info, "aof_enabled") == Some("0") {
        tracing::warn!("Redis at {url} would lose the runs in flight if it restarted; set `appendonly yes`");
    }
    Ok(())
}

fn objection(info: &str) -> Option<String> {
    let version = field(info, "redis_version").unwrap_or("unknown");
    let major = version.split('.').next().and_then(|major| major.parse::<u32>().ok());
    if major.is_none_or(|major| major < OLDEST_MAJOR_VERSION) {
        return Some(format!("is version {version}; upgrade it to {OLDEST_MAJOR_VERSION}.0 or later"));
    }
    if let Some(policy) = field(info, "maxmemory_policy").filter(|policy| *policy != "noeviction") {
        return Some(format!(
            "has the eviction policy {policy}, which could discard paid runs; set `maxmemory-policy noeviction`"
        ));
    }
    if field(info, "cluster_enabled") == Some("1") {
        return Some("is part of a cluster; use a standalone server".into());
    }
    (field(info, "role") == Some("slave")).then(|| "is a replica; use its primary".into())
}

fn field<'a>(info: &'a str, name: &str) -> Option<&'a str> {
    info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_compared_as_numbers() {
        let old = objection("# Server\r\nredis_version:6.2.14\r\n");
        assert_eq!(old.as_deref(), Some("is version 6.2.14; upgrade it to 7.0 or later"));
        assert_eq!(objection("redis_version:7.0.0\r\n"), None);
        assert_eq!(objection("redis_version:10.1.0\r\n"), None);
    }

    #[test]
    fn a_cluster_node_and_a_replica_are_refused() {
        assert!(objection("redis_version:7.2.0\r\ncluster_enabled:1\r\n").unwrap().contains("standalone"));
        assert!(objection("redis_version:7.2.0\r\nrole:slave\r\n").unwrap().contains("primary"));
    }
}
