//! Which transcripts belong to one session, and in which order they are read.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use flow_bench_agents::cli::log::{Head, Millis};
use indexmap::{IndexMap, IndexSet};

use crate::counts::Counts;
use crate::identify::Transcript;

/// From each session to another.
type Links = HashMap<String, String>;

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Session(String),
    /// A file that names no session.
    File(PathBuf),
}

/// A fork comes after its origin, which then has the history that they share. Within a session, the main
/// thread's files come first, and then each subagent's as it started.
pub fn sessions(mut transcripts: Vec<Transcript>, counts: &mut Counts) -> Vec<Vec<Transcript>> {
    let origins = links(&transcripts, |file| file.head.fork.as_ref()?.origin.clone());
    let logs = transcripts.iter().filter(|file| !file.head.format.is_stream);
    let logged: HashSet<String> = logs.filter_map(|file| file.head.session.clone()).collect();
    for file in &mut transcripts {
        let origin = file.head.session.as_ref().and_then(|session| origins.get(session));
        file.origin_is_missing = origin.is_some_and(|origin| !logged.contains(origin));
    }
    let mut sessions = by_session(transcripts);
    for session in &mut sessions {
        let before = session.len();
        drop_duplicates(session);
        counts.duplicate_files += before - session.len();
        let is_timed = |head: &Head| head.parent.is_some() || !head.format.is_stream;
        session.sort_by_key(|Transcript { head, .. }| {
            (head.parent.is_some(), head.started.filter(|_| is_timed(head)))
        });
        for file in &*session {
            *counts.transcripts.entry(file.head.format.name).or_default() += 1;
            counts.format_caveats.extend(file.head.format.caveat);
        }
    }
    sessions.sort_by_cached_key(|session| fork_order(session.first()?, &origins));
    counts.sessions = sessions.len();
    counts.files = sessions.iter().flatten().map(|file| &file.path).collect::<HashSet<_>>().len();
    sessions
}

/// `None`, which sorts first, for a session that is no fork.
fn fork_order(file: &Transcript, origins: &Links) -> Option<(usize, Option<Millis>)> {
    let fork = file.head.fork.as_ref()?;
    Some((follow(file.head.session.as_ref()?, origins).len(), fork.at))
}

fn links(transcripts: &[Transcript], target: impl Fn(&Transcript) -> Option<String>) -> Links {
    transcripts.iter().filter_map(|file| file.head.session.clone().zip(target(file))).collect()
}

/// `start` and all that its links lead to, in order. A circle is followed once.
fn follow<'a>(start: &'a String, links: &'a Links) -> IndexSet<&'a String> {
    let mut path = IndexSet::new();
    let mut next = Some(start);
    while let Some(session) = next
        && path.insert(session)
    {
        next = links.get(session);
    }
    path
}

fn by_session(transcripts: Vec<Transcript>) -> Vec<Vec<Transcript>> {
    let parents = links(&transcripts, |file| file.head.parent.clone());
    let mut sessions: IndexMap<Key, Vec<Transcript>> = IndexMap::new();
    for file in transcripts {
        let named = file.head.parent.as_ref().or(file.head.session.as_ref());
        let key = match named.and_then(|session| follow(session, &parents).pop()) {
            Some(root) => Key::Session(root.clone()),
            None => Key::File(file.path.clone()),
        };
        sessions.entry(key).or_default().push(file);
    }
    sessions.into_values().collect()
}

/// A session's log has all that its streams have. Without it, some streams cover their subagents.
fn drop_duplicates(session: &mut Vec<Transcript>) {
    if session.iter().any(|file| !file.head.format.is_stream && file.head.parent.is_none()) {
        session.retain(|file| !file.head.format.is_stream);
    } else if session.iter().any(|file| file.head.format.covers_subagents) {
        session.retain(|file| file.head.format.is_stream);
    }
}
