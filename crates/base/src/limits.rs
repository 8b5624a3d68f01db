//! Size limits on everything that a user, a pack or an agent supplies. `docs/suites.md` lists them.

const MIB: usize = 1 << 20;

/// One configs file, task, brief or manifest.
pub const TEXT_FILE_BYTES: usize = 4 * MIB;
/// A pack, the hidden tests or a run's artefacts, unpacked.
pub const BUNDLE_BYTES: usize = 256 * MIB;
pub const BUNDLE_FILES: usize = 50_000;
/// What a pack's `setup` leaves, compressed.
pub const PROGRAMS_BYTES: usize = 250 * MIB;
/// The upstream repo with its history.
pub const UPSTREAM_BYTES: usize = 1024 * MIB;
/// One request to the model API, or one response. Anthropic accepts 32 MB.
pub const MESSAGE_BYTES: usize = 40 * MIB;
/// One line of a CLI's output.
pub const STREAM_LINE_BYTES: usize = 16 * MIB;
/// The output of all of a run's turns together, and likewise its recorded exchanges.
pub const TRANSCRIPT_BYTES: usize = 96 * MIB;
/// A run's recording, and what one attempt adds to its journal.
pub const RECORDING_BYTES: usize = BUNDLE_BYTES;
pub const DIFF_BYTES: usize = 32 * MIB;
pub const JUNIT_BYTES: usize = 256 * MIB;
/// The end of a test command's output that is kept.
pub const LOG_BYTES: usize = 256 * 1024;

/// Of one config on one task. More would be a slip of the keyboard, and would take a long time to find out.
pub const MOST_REPEATS: u32 = 10_000;

/// A limit as people say it, such as `4 MiB`.
pub fn describe(bytes: usize) -> String {
    if bytes >= MIB { format!("{} MiB", bytes / MIB) } else { format!("{} KiB", bytes / 1024) }
}
