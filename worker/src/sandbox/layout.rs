//! The folders and the user of a sandbox, which are the same in both kinds.
//!
//! | Path | Holds |
//! |---|---|
//! | `/opt/flow-bench` | Node, pnpm, the agent CLIs and the supervisor; read-only |
//! | `/opt/toolchains` | in bubblewrap, this machine's Python, Rust or Go, if the task needs it; read-only |
//! | `/env` | what the task's set-up put into the repo and the home folder; read-only |
//! | `/env/install` | the same of the install that tasks share, the programs that it brought, and a fetched Node; read-only |
//! | `/repo`, `/home/agent`, `/tmp` | the run's own, in memory. An imported task's `/repo` is a link to its work folder |
//! | `/harness` | the harness's scratch space |
//! | `/hidden` | in a verifier, the hidden tests; read-only |

pub const TOOLS: &str = "/opt/flow-bench";
pub const SUPERVISOR: &str = "/opt/flow-bench/supervisor.cjs";
pub const INSTALL: &str = "/env/install";
/// The programs that a repo's install brought, the Node that was fetched for it, and then those of its image that
/// `TOOLS` would hide.
pub const OWN_PROGRAMS: &str = "/env/install/tools/bin:/env/install/node/node_modules/.bin:/env/bin";
pub const HOME: &str = "/home/agent";
pub const REPO: &str = "/repo";
pub const WRITABLE: [&str; 4] = [REPO, HOME, "/tmp", "/harness"];
pub const USER_ID: u32 = 1000;
/// Holds a folder for each pack.
pub const PACKS: &str = "/home/agent/packs";
/// Where installers put a person's own programs.
pub const USERS_PROGRAMS: &str =
    "/home/agent/.local/bin:/home/agent/.bun/bin:/home/agent/.cargo/bin:/home/agent/go/bin";

pub fn pack_root(pack: &str) -> String {
    format!("{PACKS}/{pack}")
}
