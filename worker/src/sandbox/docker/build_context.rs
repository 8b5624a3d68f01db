//! A Dockerfile's context, as an engine takes it.

use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::stored::environment::CONTEXT_ARCHIVE;

/// The two empty blocks that end an archive.
const END_BYTES: usize = 1024;

/// The context's files, and then the entries of the archive among them. Only the engine unpacks those.
pub fn to_tar(context: &Bundle) -> Vec<u8> {
    let mut tar = context.filter(|path| path != CONTEXT_ARCHIVE).to_tar();
    if let Some(archive) = context.get(CONTEXT_ARCHIVE) {
        tar.truncate(tar.len() - END_BYTES);
        tar.extend_from_slice(archive);
    }
    tar
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_archive_is_replaced_by_its_entries() {
        let mut packed = Bundle::default();
        packed.add("repo/.git/HEAD", "ref").unwrap();
        let mut context = Bundle::default();
        context.add("Dockerfile", "FROM scratch").unwrap();
        context.add(CONTEXT_ARCHIVE, packed.to_tar()).unwrap();
        let sent = Bundle::from_tar(&to_tar(&context)[..]).unwrap();
        assert_eq!(sent.paths().collect::<Vec<_>>(), ["Dockerfile", "repo/.git/HEAD"]);
    }
}
