//! What a job is. The same job has the same id after a restart.

use std::fmt;

use flow_bench_store::RunKey;

/// No run's name has a colon.
const FREE_PREFIX: &str = "check:";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum JobId {
    /// No agent is paid: a check, or the grading of a stored patch. `content` is a digest of the whole job.
    Free {
        name: String,
        content: String,
    },
    Run {
        key: RunKey,
        attempt: u32,
    },
}

impl JobId {
    /// Reads what `Display` wrote for the queue.
    pub fn parse(text: &str) -> Option<Self> {
        let (name, suffix) = text.rsplit_once('#')?;
        Some(match name.strip_prefix(FREE_PREFIX) {
            Some(name) => Self::Free { name: name.into(), content: suffix.into() },
            None => Self::Run { key: RunKey::parse(name), attempt: suffix.parse().ok()? },
        })
    }

    /// As people see it. Every attempt has the same.
    pub fn name(&self) -> String {
        match self {
            Self::Free { name, .. } => format!("{FREE_PREFIX}{name}"),
            Self::Run { key, .. } => key.to_string(),
        }
    }

    pub fn is_free(&self) -> bool {
        matches!(self, Self::Free { .. })
    }

    pub fn next_attempt(&self) -> Self {
        match self {
            Self::Free { .. } => self.clone(),
            Self::Run { key, attempt } => Self::Run { key: key.clone(), attempt: attempt + 1 },
        }
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Free { content, .. } => write!(out, "{}#{content}", self.name()),
            Self::Run { attempt, .. } => write!(out, "{}#{attempt}", self.name()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_survives_the_queue() {
        for (text, id) in [
            ("check:T:a#b.patch#9f", JobId::Free { name: "T:a#b.patch".into(), content: "9f".into() }),
            ("smoke-r1#2", JobId::Run { key: RunKey::counted("smoke-r1"), attempt: 2 }),
            ("smoke/bare-r1#1", JobId::Run { key: RunKey::smoke("bare-r1"), attempt: 1 }),
        ] {
            assert_eq!((id.to_string().as_str(), JobId::parse(text)), (text, Some(id)));
        }
    }
}
