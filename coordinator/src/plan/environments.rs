//! Each chosen task's environment, and the inputs that those name by digest.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use bytes::Bytes;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::job::Objects;
use flow_bench_protocol::stored::batch::Lock;
use flow_bench_protocol::stored::environment::{Dependencies, Environment};

use super::choice::about_task;
use super::selection;
use crate::failure::Result;
use crate::suite::history::{self, History};
use crate::suite::tree::Tree;
use crate::suite::{Repo, Suite, dependencies, toolchain, upstream};

#[derive(Default)]
pub struct Environments {
    pub by_task: HashMap<String, Environment>,
    /// Of the tasks that have a `base`.
    pub objects: HashMap<String, Objects>,
    pub blobs: HashMap<Digest, Bytes>,
}

struct Maker<'a> {
    suite: &'a Suite,
    default_upstream: &'a Path,
    made: Environments,
    /// Of each upstream that a task takes as it is.
    streams: HashMap<&'a Path, Digest>,
    /// The files of the upstream and base that were read last. The next task often has the same.
    last_read: Option<((&'a Path, Option<&'a str>), Tree)>,
    /// For each upstream, the trees of each task with a `base` in it.
    trees: BTreeMap<&'a Path, Vec<(&'a str, Vec<String>)>>,
}

impl Environments {
    /// `repo` is in place of the suite's own upstream.
    pub fn new(suite: &Suite, tasks: &[String], repo: Option<&Path>, locked: Option<&Lock>) -> Result<Self> {
        let mut maker = Maker {
            suite,
            default_upstream: repo.unwrap_or(&suite.upstream),
            made: Self::default(),
            streams: HashMap::new(),
            last_read: None,
            trees: BTreeMap::new(),
        };
        for id in tasks {
            let repo = &suite.tasks[id].repo;
            let is_its_own = repo.base.is_some() || repo.upstream.is_some();
            maker
                .add(id, repo)
                .map_err(|failure| if is_its_own { about_task(id, failure) } else { failure })?;
        }
        let Maker { mut made, trees, .. } = maker;
        // A batch from before toolchains followed the repo goes on as it began.
        for (id, environment) in &mut made.by_task {
            let then = locked.and_then(|lock| lock.whole_task(id)?.environment);
            if then.is_some_and(|then| then.toolchain.is_none()) {
                environment.toolchain = None;
            }
        }
        for (folder, tasks) in trees {
            let all: BTreeSet<&str> = tasks.iter().flat_map(|(_, trees)| trees).map(String::as_str).collect();
            let pack = made.keep(history::pack(folder, &all)?.into());
            for (id, trees) in tasks {
                made.objects.insert(id.into(), Objects { pack: pack.clone(), trees });
            }
        }
        Ok(made)
    }

    fn keep(&mut self, blob: Bytes) -> Digest {
        let digest = Digest::of(&blob);
        self.blobs.insert(digest.clone(), blob);
        digest
    }
}

impl<'a> Maker<'a> {
    fn add(&mut self, id: &'a str, repo: &'a Repo) -> Result<()> {
        let folder = repo.upstream.as_deref().unwrap_or(self.default_upstream);
        let upstream = match &repo.base {
            Some(base) => {
                let History { commits, trees } = History::of(folder, base)?;
                self.trees.entry(folder).or_default().push((id, trees));
                self.made.keep(commits.into())
            }
            None => self.stream(folder)?,
        };
        let source = (folder, repo.base.as_deref());
        let tree = match self.last_read.take() {
            Some((read, tree)) if read == source => tree,
            _ => Tree::of_upstream(folder, source.1)?,
        };
        let mut install = None;
        if let Some(entry) = &repo.install {
            let files = dependencies::files(&tree, &entry.files)?;
            install = Some(Dependencies { run: entry.run.clone(), files: self.made.keep(files.encode()) });
        }
        let image = repo.image.as_ref().or(self.suite.image.as_ref());
        if let Some((_, context)) = image {
            self.made.keep(context.encode());
        }
        let environment = Environment {
            upstream,
            setup: repo.setup.clone(),
            agents: self.suite.agents(),
            resources: repo.resources,
            base: self.suite.image.as_ref().map(|(image, _)| image.clone()),
            task_base: repo.image.as_ref().map(|(image, _)| image.clone()),
            install,
            toolchain: Some(toolchain::of_task(repo, image.map(|(image, _)| image), &tree)),
        };
        self.last_read = Some((source, tree));
        self.made.by_task.insert(id.into(), environment);
        Ok(())
    }

    fn stream(&mut self, folder: &'a Path) -> Result<Digest> {
        if let Some(digest) = self.streams.get(folder) {
            return Ok(digest.clone());
        }
        let has_history_file = folder == self.default_upstream || folder.ends_with("upstream");
        let history = has_history_file.then(|| folder.with_file_name("history.json"));
        let stream = upstream::stream(folder, history.as_deref(), &selection::left_out_of_repo(self.suite))?;
        let digest = self.made.keep(stream.into());
        self.streams.insert(folder, digest.clone());
        Ok(digest)
    }
}
