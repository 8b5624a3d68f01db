//! The Lua scripts. Every write is one of them, so that its checks and its effects are one step.

use std::sync::LazyLock;

use redis::ScriptInvocation;

use super::keys;

const SHARED: &str = concat!(
    include_str!("lua/shared/base.lua"),
    include_str!("lua/shared/contents.lua"),
    include_str!("lua/shared/leases.lua"),
    include_str!("lua/shared/roster.lua"),
);

macro_rules! script {
    ($file:literal) => {
        Script(LazyLock::new(|| with_shared_code(include_str!(concat!("lua/", $file)))))
    };
}

pub static ACKNOWLEDGE: Script = script!("acknowledge.lua");
pub static ANNOUNCE: Script = script!("announce.lua");
pub static BURY: Script = script!("bury.lua");
pub static CLAIM: Script = script!("claim.lua");
pub static CLOSE: Script = script!("close.lua");
pub static COMMIT: Script = script!("commit.lua");
pub static ENQUEUE: Script = script!("enqueue.lua");
pub static HEARTBEAT: Script = script!("heartbeat.lua");
pub static OPEN: Script = script!("open.lua");
pub static OVERVIEW: Script = script!("overview.lua");
pub static POST_NOTICE: Script = script!("post_notice.lua");
pub static PUT_BLOB: Script = script!("put_blob.lua");
pub static REPORT: Script = script!("report.lua");
pub static RESUME: Script = script!("resume.lua");
pub static RETIRE: Script = script!("retire.lua");
pub static SURVEY: Script = script!("survey.lua");
pub static WITHDRAW: Script = script!("withdraw.lua");
pub static WORKERS: Script = script!("workers.lua");

pub struct Script(LazyLock<redis::Script>);

impl Script {
    pub fn on_shared_keys(&self) -> ScriptInvocation<'_> {
        self.on_batches(&[])
    }

    pub fn on(&self, batch: &str) -> ScriptInvocation<'_> {
        self.0.key(keys::for_script(&[batch]))
    }

    pub fn on_batches(&self, batches: &[String]) -> ScriptInvocation<'_> {
        self.0.key(keys::for_script(batches))
    }
}

/// Redis reads a script's flags from its first line only.
fn with_shared_code(source: &str) -> redis::Script {
    let (shebang, body) = source.split_once('\n').unwrap_or((source, ""));
    redis::Script::new(&format!("{shebang}\n{SHARED}{body}"))
}
