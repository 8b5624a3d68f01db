//! A Node project's packages, and how npm, pnpm or yarn installs them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::paths::{arguments, below, enter, pinned_version};
use crate::suite::dependencies;
use crate::suite::settings::entries::InstallEntry;
use crate::suite::tree::{Tree, folders_above};

pub const MANIFEST: &str = "package.json";
const LOCKFILES: [&str; 4] = ["pnpm-lock.yaml", "yarn.lock", "package-lock.json", "npm-shrinkwrap.json"];
const SETTINGS: [&str; 6] =
    ["pnpm-workspace.yaml", ".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", "lerna.json"];
const FOLDERS: [&str; 4] = ["patches/", ".yarn/patches/", ".yarn/plugins/", ".yarn/releases/"];
/// The versions of pnpm that are taken as a repo pins them. Later ones need Node 22, and write the same lockfile. Of
/// earlier ones only the last releases of 7 and 8 can download on Node 20.
const PINNED_PNPM: std::ops::RangeInclusive<u32> = 9..=10;

pub struct Package<'a> {
    pub folder: &'a str,
    manifest: Value,
}

pub struct Project<'a> {
    tree: &'a Tree,
    /// Where the lockfile is.
    pub root: Package<'a>,
    /// The one whose tests these are; it may be the root.
    pub package: Package<'a>,
}

impl<'a> Package<'a> {
    fn at(tree: &Tree, folder: &'a str) -> Self {
        Self {
            folder,
            manifest: serde_json::from_str(&tree.text(&format!("{folder}{MANIFEST}"))).unwrap_or_default(),
        }
    }

    pub fn scripts(&self) -> impl Iterator<Item = (&str, &str)> {
        let scripts = self.manifest["scripts"].as_object().into_iter().flatten();
        scripts.filter_map(|(name, command)| Some((name.as_str(), command.as_str()?)))
    }

    pub fn has_script(&self, name: &str) -> bool {
        self.scripts().any(|(found, _)| found == name)
    }

    pub fn depends_on(&self, name: &str) -> bool {
        self.dependencies().any(|(found, _)| found == name)
    }

    fn dependencies(&self) -> impl Iterator<Item = (&str, &str)> {
        let kinds = ["dependencies", "devDependencies", "optionalDependencies"];
        let all = kinds.into_iter().filter_map(|kind| self.manifest[kind].as_object()).flatten();
        all.filter_map(|(name, version)| Some((name.as_str(), version.as_str()?)))
    }

    fn workspace_globs(&self, tree: &Tree) -> Vec<String> {
        let pnpm = tree.text(&format!("{}pnpm-workspace.yaml", self.folder));
        let pnpm: Value = serde_saphyr::from_str(&pnpm).unwrap_or_default();
        let own = &self.manifest["workspaces"];
        let listed =
            [&pnpm["packages"], own, &own["packages"]].into_iter().filter_map(Value::as_array).flatten();
        let included = listed.filter_map(Value::as_str).filter(|glob| !glob.starts_with('!') && *glob != ".");
        included
            .map(|glob| format!("{}{}/{MANIFEST}", self.folder, below("./", glob).trim_end_matches('/')))
            .collect()
    }
}

impl<'a> Project<'a> {
    pub fn of(tree: &'a Tree, folder: &'a str) -> Self {
        let manifest = format!("{folder}{MANIFEST}");
        let has_it_as_a_member = |root: &Package| {
            dependencies::globs(&root.workspace_globs(tree)).is_ok_and(|members| members.is_match(&manifest))
        };
        let root = folders_above(folder).map(|above| Package::at(tree, above)).find(has_it_as_a_member);
        Self { tree, root: root.unwrap_or(Package::at(tree, folder)), package: Package::at(tree, folder) }
    }

    pub fn depends_on(&self, name: &str) -> bool {
        self.package.depends_on(name) || self.root.depends_on(name)
    }

    /// `None` if there is nothing to install.
    pub fn install(&self) -> Option<InstallEntry> {
        let members = self.root.workspace_globs(self.tree);
        if members.is_empty() && self.root.dependencies().next().is_none() {
            return None;
        }
        let root = self.root.folder;
        let lockfile = LOCKFILES.into_iter().find(|name| self.has(name));
        let named = [MANIFEST].into_iter().chain(lockfile).chain(SETTINGS).filter(|name| self.has(name));
        let mut files: Vec<String> = named.map(|name| format!("{root}{name}")).collect();
        files.extend(self.local_packages(&members));
        files.extend(members);
        for folder in FOLDERS.map(|folder| format!("{root}{folder}")) {
            if self.tree.paths().any(|path| path.starts_with(&folder)) {
                files.push(folder + "**");
            }
        }
        let run = match lockfile {
            Some("pnpm-lock.yaml") => self.pnpm_install(),
            Some("yarn.lock") => self.yarn_install(),
            Some(_) => "npm ci || npm ci --legacy-peer-deps".into(),
            None if self.has("pnpm-workspace.yaml") => self.pnpm_install(),
            // The last resort leaves out peer dependencies, which a runner may need.
            None => "npm install || npm install --force || npm install --legacy-peer-deps".into(),
        };
        let run = if root.is_empty() { run } else { format!("{}{{ {run}; }}", enter(root)) };
        Some(InstallEntry { run, files })
    }

    /// The install runs none of the repo's own scripts, and this one may patch or generate what tests need.
    pub fn setup(&self) -> Option<String> {
        self.root
            .has_script("postinstall")
            .then(|| format!("{}npm run postinstall || true", enter(self.root.folder)))
    }

    fn pnpm_install(&self) -> String {
        let lockfile = self.text("pnpm-lock.yaml");
        let format =
            lockfile.lines().find_map(|line| line.strip_prefix("lockfileVersion:")).unwrap_or_default();
        let by_format = match format.trim().trim_matches(['\'', '"']) {
            "5.3" | "5.4" => Some("7"),
            "6.0" | "6.1" => Some("8"),
            _ => None,
        };
        let is_runnable = |version: &&str| {
            pinned_version(version, 1)
                .and_then(|major| major.parse::<u32>().ok())
                .is_some_and(|major| PINNED_PNPM.contains(&major))
        };
        let version = self.pinned("pnpm").filter(is_runnable).or(by_format);
        let mut run = version.map(|version| global(&format!("pnpm@{version}"))).unwrap_or_default();
        let frozen = if lockfile.is_empty() { "--no-frozen-lockfile" } else { "--frozen-lockfile" };
        run += &format!("pnpm install {frozen} --config.engine-strict=false");
        let package = below(self.root.folder, self.package.folder).trim_end_matches('/');
        if !package.is_empty() {
            run += &arguments("--filter ", &[".", &format!("{{./{package}}}...")]);
        }
        run
    }

    fn yarn_install(&self) -> String {
        if !self.text("yarn.lock").contains("\n__metadata:") {
            return global("yarn@1") + "yarn install --frozen-lockfile --ignore-engines --non-interactive";
        }
        let version = self.pinned("yarn").unwrap_or("4");
        global(&format!("@yarnpkg/cli-dist@{version}"))
            + "YARN_NODE_LINKER=node-modules YARN_ENABLE_TELEMETRY=0 YARN_ENABLE_IMMUTABLE_INSTALLS=0 yarn install"
    }

    /// The version in `packageManager`.
    fn pinned(&self, manager: &str) -> Option<&str> {
        self.root.manifest["packageManager"]
            .as_str()?
            .strip_prefix(manager)?
            .strip_prefix('@')?
            .split('+')
            .next()
    }

    /// Globs of the archives and folders that dependencies such as `file:../a` name.
    fn local_packages(&self, members: &[String]) -> BTreeSet<String> {
        let members = dependencies::globs(members).unwrap_or_default();
        let folders = self
            .tree
            .paths()
            .filter(|path| members.is_match(path))
            .filter_map(|path| path.strip_suffix(MANIFEST));
        let mut globs = BTreeSet::new();
        for package in folders.chain([self.root.folder]).map(|folder| Package::at(self.tree, folder)) {
            for (_, version) in package.dependencies() {
                let Some(path) = version.strip_prefix("file:").or(version.strip_prefix("link:")) else {
                    continue;
                };
                let path = joined(package.folder, path);
                if self.tree.has(&path) {
                    globs.insert(path);
                } else if !path.is_empty() && !members.is_match(format!("{path}/{MANIFEST}")) {
                    globs.insert(format!("{path}/**"));
                }
            }
        }
        globs
    }

    fn has(&self, name: &str) -> bool {
        self.tree.has(&format!("{}{name}", self.root.folder))
    }

    fn text(&self, name: &str) -> String {
        self.tree.text(&format!("{}{name}", self.root.folder))
    }
}

/// What an install adds so comes first on every sandbox's `PATH`.
fn global(package: &str) -> String {
    format!("npm install --global{} && ", arguments("", &[package]))
}

fn joined(folder: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    parts.join("/")
}
