//! The folders and the user of a sandbox, which are the same in both kinds.
//!
//! | Path | Holds |
//! |---|---|
//! | `/opt/flow-bench` | Node, pnpm, the agent CLIs and the supervisor; read-only |
//! | `/env` | the suite's repo and home folder as its set-up left them; read-only |
//! | `/repo`, `/home/agent`, `/tmp` | the run's own, in memory |
//! | `/harness` | the harness's scratch space |
//! | `/hidden` | in a verifier, the hidden tests; read-only |

pub const TOOLS: &str = "/opt/flow-bench";
pub const SUPERVISOR: &str = "/opt/flow-bench/supervisor.cjs";
pub const HOME: &str = "/home/agent";
pub const REPO: &str = "/repo";
pub const WRITABLE: [&str; 4] = [REPO, HOME, "/tmp", "/harness"];
pub const USER_ID: u32 = 1000;
