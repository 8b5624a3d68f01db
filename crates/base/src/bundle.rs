//! A tree of regular files, as it travels between machines and into sandboxes.
//!
//! A bundle cannot hold a link, a special file or a path that leaves its root, so unpacking one is safe
//! wherever it came from.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use bytes::{Buf, Bytes};

use crate::digest::Digest;
use crate::limits::{self, BUNDLE_BYTES, BUNDLE_FILES};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bundle {
    files: BTreeMap<String, File>,
    bytes: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub content: Bytes,
    pub executable: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    #[error("`{0}` is not a plain relative path")]
    Path(String),
    #[error("`{0}` is not a regular file")]
    NotAFile(String),
    #[error("it holds more than {} or {BUNDLE_FILES} files", limits::describe(BUNDLE_BYTES))]
    TooLarge,
    #[error("the archive is damaged: {0}")]
    Archive(#[from] io::Error),
}

/// Whether `path` stays below the folder that it is joined to.
pub fn is_plain_path(path: &str) -> bool {
    !path.contains('\0') && path.split('/').all(|part| !matches!(part, "" | "." | ".."))
}

impl Bundle {
    pub fn add(&mut self, path: impl Into<String>, content: impl Into<Bytes>) -> Result<(), BundleError> {
        self.add_file(path, File { content: content.into(), executable: false })
    }

    pub fn add_file(&mut self, path: impl Into<String>, file: File) -> Result<(), BundleError> {
        let path = path.into();
        if !is_plain_path(&path) {
            return Err(BundleError::Path(path));
        }
        let replaced = self.files.get(&path).map_or(0, |old| old.content.len());
        let bytes = self.bytes - replaced + file.content.len();
        if bytes > BUNDLE_BYTES || self.files.len() >= BUNDLE_FILES {
            return Err(BundleError::TooLarge);
        }
        self.bytes = bytes;
        self.files.insert(path, file);
        Ok(())
    }

    /// Adds all of `other` below `folder`; the empty string is the root.
    pub fn add_tree(&mut self, folder: &str, other: &Self) -> Result<(), BundleError> {
        let folder = folder_prefix(folder);
        other.iter().try_for_each(|(path, file)| self.add_file(format!("{folder}{path}"), file.clone()))
    }

    pub fn get(&self, path: &str) -> Option<&Bytes> {
        self.files.get(path).map(|file| &file.content)
    }

    /// A file as an editor shows it.
    pub fn text(&self, path: &str) -> Option<String> {
        self.get(path).map(|bytes| crate::text::normalise(&String::from_utf8_lossy(bytes)))
    }

    /// In path order.
    /// The lines of a JSONL file that parse; none if there is no such file.
    pub fn lines<T: serde::de::DeserializeOwned>(&self, path: &str) -> Vec<T> {
        self.text(path)
            .unwrap_or_default()
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &File)> {
        self.files.iter().map(|(path, file)| (path.as_str(), file))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// What lies below `folder`, with paths relative to it.
    pub fn subtree(&self, folder: &str) -> Self {
        let prefix = folder_prefix(folder);
        let below = self.files.range(prefix.clone()..);
        Self::of(below.map_while(|(path, file)| Some((path.strip_prefix(&prefix)?, file))))
    }

    pub fn filter(&self, keep: impl Fn(&str) -> bool) -> Self {
        Self::of(self.iter().filter(|(path, _)| keep(path)))
    }

    fn of<'a>(entries: impl Iterator<Item = (&'a str, &'a File)>) -> Self {
        let files: BTreeMap<_, _> = entries.map(|(path, file)| (path.to_owned(), file.clone())).collect();
        Self { bytes: files.values().map(|file| file.content.len()).sum(), files }
    }

    /// The digest of [`Self::encode`], so it depends on no archiver or compressor.
    pub fn digest(&self) -> Digest {
        Digest::of_parts(self.parts())
    }

    /// The form in which a job's input crosses the queue: each path, mode and content, after its length.
    pub fn encode(&self) -> Bytes {
        let mut encoded = Vec::with_capacity(self.bytes);
        for part in self.parts() {
            encoded.extend((part.len() as u64).to_be_bytes());
            encoded.extend_from_slice(part);
        }
        encoded.into()
    }

    pub fn decode(mut encoded: Bytes) -> Result<Self, BundleError> {
        let mut next_part = || {
            let length = usize::try_from(encoded.try_get_u64().ok()?)
                .ok()
                .filter(|length| *length <= encoded.len())?;
            Some(encoded.split_to(length))
        };
        let mut bundle = Self::default();
        while let Some(path) = next_part() {
            let (mode, content) =
                next_part().zip(next_part()).ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))?;
            bundle.add_file(String::from_utf8_lossy(&path), File { content, executable: mode == "x" })?;
        }
        Ok(bundle)
    }

    fn parts(&self) -> impl Iterator<Item = &[u8]> {
        self.iter().flat_map(|(path, file)| {
            [path.as_bytes(), if file.executable { b"x" } else { b"-" }, &file.content[..]]
        })
    }

    pub fn to_tar(&self) -> Vec<u8> {
        const IN_MEMORY: &str = "plain paths can always be archived in memory";
        let mut archive = tar::Builder::new(Vec::with_capacity(self.bytes));
        for (path, file) in self.iter() {
            let mut header = tar::Header::new_gnu();
            header.set_size(file.content.len() as u64);
            header.set_mode(if file.executable { 0o755 } else { 0o644 });
            header.set_mtime(1_767_225_600);
            header.set_uid(0);
            header.set_gid(0);
            archive.append_data(&mut header, path, &file.content[..]).expect(IN_MEMORY);
        }
        archive.into_inner().expect(IN_MEMORY)
    }

    pub fn from_tar(tar: impl Read) -> Result<Self, BundleError> {
        // Headers and long names count too, or an archive of nothing else could unpack without end.
        let most = BUNDLE_BYTES + BUNDLE_FILES * 4096;
        let mut bundle = Self::default();
        for entry in tar::Archive::new(tar.take(most as u64)).entries()? {
            let mut entry = entry?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            match entry.header().entry_type() {
                tar::EntryType::Regular if entry.size() > BUNDLE_BYTES as u64 => {
                    return Err(BundleError::TooLarge);
                }
                tar::EntryType::Regular => {}
                tar::EntryType::Directory => continue,
                _ => return Err(BundleError::NotAFile(path)),
            }
            let executable = entry.header().mode()? & 0o100 != 0;
            let mut content = Vec::new();
            entry.read_to_end(&mut content)?;
            bundle.add_file(path, File { content: content.into(), executable })?;
        }
        Ok(bundle)
    }

    /// The form in which a job's result crosses the queue. Transcripts compress well.
    pub fn pack(&self) -> Bytes {
        zstd::encode_all(&self.to_tar()[..], 3).expect("compressing in memory cannot fail").into()
    }

    pub fn unpack(packed: &[u8]) -> Result<Self, BundleError> {
        Self::from_tar(zstd::Decoder::new(packed)?)
    }

    /// Writes the files below `folder`, which must hold no links.
    pub fn write_to(&self, folder: &Path) -> io::Result<()> {
        use std::os::unix::fs::PermissionsExt;
        for (path, file) in self.iter() {
            let target = folder.join(path);
            std::fs::create_dir_all(target.parent().unwrap_or(folder))?;
            std::fs::write(&target, &file.content)?;
            if file.executable {
                std::fs::set_permissions(&target, std::fs::Permissions::from_mode(0o755))?;
            }
        }
        Ok(())
    }
}

fn folder_prefix(folder: &str) -> String {
    if folder.is_empty() { String::new() } else { format!("{}/", folder.trim_end_matches('/')) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn raw_tar(name: &str, kind: tar::EntryType, size: u64) -> Vec<u8> {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_mode(0o644);
        header.set_cksum();
        [header.as_bytes(), &[0; 1024][..]].concat()
    }

    #[test]
    fn nothing_that_could_leave_the_folder_unpacks() {
        use tar::EntryType::*;
        for (name, kind) in
            [("../up", Regular), ("/etc/x", Regular), ("a", Symlink), ("a", Link), ("a", Fifo)]
        {
            let error = Bundle::from_tar(&raw_tar(name, kind, 0)[..]).unwrap_err();
            assert!(matches!(error, BundleError::Path(_) | BundleError::NotAFile(_)), "{name}: {error}");
        }
    }

    #[test]
    fn an_endless_file_is_refused_before_it_is_read() {
        let header = raw_tar("big", tar::EntryType::Regular, 1 << 32);
        assert!(matches!(
            Bundle::from_tar(Read::chain(&header[..], io::repeat(0))),
            Err(BundleError::TooLarge)
        ));
    }

    #[test]
    fn a_subtree_stops_at_the_folders_name() {
        let mut bundle = Bundle::default();
        for path in ["a/x", "a-b/y", "ab/z"] {
            bundle.add(path, "").unwrap();
        }
        assert_eq!(bundle.subtree("a").paths().collect::<Vec<_>>(), ["x"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn packing_loses_nothing(
            files in proptest::collection::vec(("[a-zé :]{1,80}(/[a-z]{1,80}){0,3}", any::<Vec<u8>>(), any::<bool>()), 0..8)
        ) {
            let mut bundle = Bundle::default();
            for (path, content, executable) in files {
                bundle.add_file(path, File { content: content.into(), executable }).unwrap();
            }
            prop_assert_eq!(Digest::of(bundle.encode()), bundle.digest());
            prop_assert_eq!(&Bundle::decode(bundle.encode()).unwrap(), &bundle);
            prop_assert_eq!(Bundle::unpack(&bundle.pack()).unwrap(), bundle);
        }
    }
}
