//! Versions of toolchains, and ranges of them in npm's notation, which serves for every language.

use nodejs_semver::{Range, Version};

/// The range of a repo that asks for no version.
pub const ANY: &str = "*";
/// Rust's channels, which stand in place of a range.
pub const CHANNELS: [&str; 2] = ["nightly", "beta"];
/// The last known release of each line of Node, in the order in which they are chosen: the supported lines first.
const NODE_RELEASES: [&str; 11] = [
    "22.24.0", "24.24.0", "26.15.1", "20.20.2", "25.9.0", "23.11.1", "21.7.3", "18.20.8", "19.8.1",
    "16.20.2", "17.9.1",
];
/// The scripts that grade a run need this one.
pub const OLDEST_NODE: u64 = 16;
/// In the order in which they are chosen.
const PYTHON_RELEASES: [&str; 7] = ["3.12", "3.13", "3.14", "3.11", "3.10", "3.9", "3.8"];
const DEFAULT_RUST: &str = "1.95";
/// The versions that have an official image on Debian 12.
const PYTHONS_WITH_IMAGES: &str = ">=3.7";
const RUSTS_WITH_IMAGES: &str = ">=1.71";

pub fn is_range(text: &str) -> bool {
    CHANNELS.contains(&text) || Range::parse(text).is_ok()
}

/// `version` is as a program prints it, such as `1.97.0-nightly`, `3.14.0rc1` or `1.19`.
pub fn fits(range: &str, version: &str) -> bool {
    if CHANNELS.contains(&range) {
        return version.contains(range);
    }
    let end = version.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(version.len());
    let mut numbers = version[..end].split('.').map_while(|number| number.parse::<u32>().ok());
    let Some(major) = numbers.next() else { return false };
    let version = format!("{major}.{}.{}", numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
    Range::parse(range).ok().zip(Version::parse(version).ok()).is_some_and(|(range, it)| range.satisfies(&it))
}

/// The major, minor and patch number of the earliest version in a range.
pub fn earliest(range: &str) -> Option<(u64, u64, u64)> {
    let version = Range::parse(range).ok()?.min_version()?;
    Some((version.major(), version.minor(), version.patch()))
}

/// The versions that are in both ranges; `None` if there are none.
pub fn common(first: &str, second: &str) -> Option<String> {
    Some(Range::parse(first).ok()?.intersect(&Range::parse(second).ok()?)?.to_string())
}

/// The Node to fetch for a range. It is of this major version, or a later one.
pub fn node_release(range: &str, oldest: u64) -> Option<String> {
    let range = common(range, &format!(">={oldest}"))?;
    let known = NODE_RELEASES.into_iter().find(|release| fits(&range, release));
    let (major, minor, patch) = earliest(&range)?;
    Some(known.map_or(format!("{major}.{minor}.{patch}"), String::from))
}

/// `range` cut down to what `limit` allows, in the words of either if those will do. `None` if no Node of the major
/// version `oldest` or a later one would be left.
pub fn narrow_node(range: &str, limit: &str, oldest: u64) -> Option<String> {
    let both = common(range, limit)?;
    node_release(&both, oldest)?;
    if has_every_node_of(limit, range) {
        Some(range.into())
    } else if has_every_node_of(range, limit) {
        Some(limit.into())
    } else {
        Some(both)
    }
}

/// Judged by the first and the last patch of each minor version, which is where ranges of Node begin and end.
fn has_every_node_of(outer: &str, inner: &str) -> bool {
    let (Ok(outer), Ok(inner)) = (Range::parse(outer), Range::parse(inner)) else { return false };
    let minors = (OLDEST_NODE..40).flat_map(|major| (0..40).map(move |minor| (major, minor)));
    let versions =
        minors.flat_map(|(major, minor)| [0, 99].map(|patch| Version::from((major, minor, patch))));
    versions.chain(inner.min_version()).all(|version| {
        version.major() < OLDEST_NODE || !inner.satisfies(&version) || outer.satisfies(&version)
    })
}

/// The minor version to install for the first of these ranges that has one.
pub fn python_release(ranges: &[String]) -> String {
    let in_range = |range: &String| {
        let usual = PYTHON_RELEASES.into_iter().find(|minor| fits(range, &format!("{minor}.99")));
        usual.map(String::from).or_else(|| earliest_minor(range))
    };
    ranges.iter().find_map(in_range).unwrap_or(PYTHON_RELEASES[0].into())
}

/// The same for Rust.
pub fn rust_release(ranges: &[String]) -> String {
    let in_range = |range: &String| {
        if fits(range, DEFAULT_RUST) { Some(DEFAULT_RUST.into()) } else { earliest_minor(range) }
    };
    ranges.iter().find_map(in_range).unwrap_or(DEFAULT_RUST.into())
}

pub fn python_image(ranges: &[String]) -> String {
    format!("python:{}-slim-bookworm", python_release(&with_images(ranges, PYTHONS_WITH_IMAGES)))
}

/// Its rustup fetches an older release, or a channel, that a repo pins.
pub fn rust_image(ranges: &[String]) -> String {
    format!("rust:{}-slim-bookworm", rust_release(&with_images(ranges, RUSTS_WITH_IMAGES)))
}

fn with_images(ranges: &[String], published: &str) -> Vec<String> {
    ranges.iter().filter_map(|range| common(range, published)).collect()
}

fn earliest_minor(range: &str) -> Option<String> {
    earliest(range).map(|(major, minor, _)| format!("{major}.{minor}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_version_is_read_as_its_program_prints_it() {
        for (range, version, expected) in [
            ("*", "1.19", true),
            (">=1.96", "1.97.0-nightly", true),
            ("nightly", "1.97.0-nightly", true),
            ("nightly", "1.97.0", false),
            ("3.14", "3.14.0rc1", true),
            ("3.1", "3.11.2", false),
            ("*", "not found", false),
        ] {
            assert_eq!(fits(range, version), expected, "{range} {version}");
        }
    }

    #[test]
    fn a_fetched_node_is_of_a_supported_line_where_the_range_has_one() {
        for (range, expected) in [
            (">=21", Some("22.24.0")),
            ("^20.8 || >=23", Some("24.24.0")),
            ("^18 || ^20", Some("20.20.2")),
            ("22.3.1", Some("22.3.1")),
            (">=28", Some("28.0.0")),
            ("14", None),
        ] {
            assert_eq!(node_release(range, OLDEST_NODE).as_deref(), expected, "{range}");
        }
    }

    #[test]
    fn an_image_is_the_usual_one_if_that_fits() {
        let ranges = |all: &[&str]| Vec::from_iter(all.iter().map(|range| range.to_string()));
        assert_eq!(python_image(&ranges(&[">=3.9"])), "python:3.12-slim-bookworm");
        assert_eq!(python_image(&ranges(&[">=3.13.2"])), "python:3.13-slim-bookworm");
        assert_eq!(python_image(&ranges(&["3.6", "<3.11"])), "python:3.10-slim-bookworm");
        assert_eq!(rust_image(&ranges(&["nightly", ">=1.60"])), "rust:1.95-slim-bookworm");
        assert_eq!(rust_image(&ranges(&[">=1.100"])), "rust:1.100-slim-bookworm");
        assert_eq!(rust_image(&ranges(&["1.80", ">=1.60"])), "rust:1.80-slim-bookworm");
    }

    fn a_range() -> impl Strategy<Value = String> {
        let part = (prop::sample::select(vec!["^", ">=", "~", "<", ""]), 14..27, 0..4, any::<bool>());
        let part = part.prop_map(|(sign, major, minor, is_long)| {
            if is_long { format!("{sign}{major}.{minor}.0") } else { format!("{sign}{major}") }
        });
        prop::collection::vec(part, 1..4).prop_map(|parts| parts.join(" || "))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]
        #[test]
        fn a_narrowed_range_has_just_the_versions_of_both(range in a_range(), limit in a_range()) {
            let narrowed = narrow_node(&range, &limit, OLDEST_NODE);
            for version in (16..28).flat_map(|major| (0..5).map(move |minor| format!("{major}.{minor}.0"))) {
                let is_in = narrowed.as_ref().is_some_and(|narrowed| fits(narrowed, &version));
                prop_assert_eq!(is_in, fits(&range, &version) && fits(&limit, &version), "{} {:?}", version, narrowed);
            }
        }
    }
}
