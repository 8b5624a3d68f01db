//! What packs' `setup` commands have made, and which jobs get it.

use std::collections::HashMap;

use bytes::Bytes;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::job::pack::Pack;
use flow_bench_protocol::job::{Job, Work};
use flow_bench_protocol::stored::environment::Environment;

/// Each archive with its digest, by [`Programs::key`].
#[derive(Clone, Default)]
pub struct Programs(HashMap<Digest, (Digest, Bytes)>);

impl Programs {
    /// Tasks on one image share a pack's programs. `None` if it has none.
    pub fn key(pack: &Pack, environment: &Environment) -> Option<Digest> {
        Some(Digest::of_json(&(&pack.folder, &pack.files, pack.setup.as_ref()?, environment.image())))
    }

    pub fn has(&self, key: &Digest) -> bool {
        self.0.contains_key(key)
    }

    pub fn insert(&mut self, key: Digest, archive: Bytes) {
        self.0.insert(key, (Digest::of(&archive), archive));
    }

    pub fn add_to(&self, job: &mut Job, blobs: &mut Vec<Bytes>) {
        let Work::Run(run) = &mut job.work else { return };
        for pack in &mut run.packs {
            let key = Self::key(pack, &job.environment);
            if let Some((digest, archive)) = key.and_then(|key| self.0.get(&key)) {
                pack.programs = Some(digest.clone());
                blobs.push(archive.clone());
            }
        }
    }
}
