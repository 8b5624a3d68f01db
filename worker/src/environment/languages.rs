//! Holds the toolchains that a sandbox has against those that its task needs.

use std::collections::BTreeSet;

use anyhow::Result;
use flow_bench_protocol::job::Fault;
use flow_bench_protocol::stored::environment::{BaseImage, Environment, Language, Versions};
use flow_bench_source::versions::{self, CHANNELS, OLDEST_NODE, fits};
use parking_lot::Mutex;

use crate::failure::blame;
use crate::sandbox::{Command, Sandbox, number_in};

/// That of Debian 12, and so of the sandbox's own image.
const DEFAULT_PYTHON: &str = "3.11.2";
/// Prints each language that it is given, and what its program says of itself. Before an install, nothing has put an
/// image's own Node before the harness's.
const SURVEY: &str = r#"
[ -z "$1" ] || PATH=${PATH#*/opt/flow-bench/bin:}:/opt/flow-bench/bin
for language in "${@:2}"; do
  case $language in
    node) said=$(node --version) ;;
    python) said=$(python3 --version) ;;
    rust) said=$(rustc --version) ;;
    go) said=$(go version) ;;
  esac
  echo "$language ${said//$'\n'/ }"
done"#;

/// The versions that a task's commands get in this sandbox. A language that it lacks is left out.
pub async fn survey(
    sandbox: &Sandbox,
    languages: &[Language],
    has_only_its_own_image: bool,
) -> Result<Versions> {
    let script = Command::script(SURVEY).args([if has_only_its_own_image { "own image" } else { "" }]);
    let said = sandbox.text(&script.args(languages.iter().map(|it| it.key())).for_developer()).await?;
    let version = |language: &Language| {
        let line = said.lines().find_map(|line| line.strip_prefix(language.key()))?;
        Some((*language, number_in(line)?.into()))
    };
    Ok(languages.iter().filter_map(version).collect())
}

/// `None` if the sandbox's own will do. The version that a batch has locked comes before any other.
pub fn node_to_fetch(
    ranges: &[String],
    own: Option<&String>,
    locked: Option<&String>,
) -> Result<Option<String>> {
    if let Some(locked) = locked.filter(|locked| ranges.iter().any(|range| fits(range, locked))) {
        return Ok(Some(locked.clone()).filter(|locked| own != Some(locked)));
    }
    for range in ranges {
        if own.is_some_and(|own| fits(range, own)) {
            return Ok(None);
        }
        if let Some(release) = versions::node_release(range, OLDEST_NODE) {
            return Ok(Some(release));
        }
    }
    let problem =
        format!("the task needs Node {}, and grading needs {OLDEST_NODE} or later", ranges.join(" or "));
    Err(blame(Fault::Input, format!("{problem}; change `repo.toolchain.node`")))
}

/// For a task that names no image, and cannot do with the sandbox's own.
pub fn image_for(environment: &Environment) -> Option<BaseImage> {
    let image = environment.needs().find_map(|(language, ranges)| match language {
        Language::Python if !ranges.iter().any(|range| fits(range, DEFAULT_PYTHON)) => {
            Some(versions::python_image(ranges))
        }
        Language::Rust => Some(versions::rust_image(ranges)),
        _ => None,
    });
    image.map(BaseImage::Image)
}

/// The first toolchain of `found` that is in none of the task's ranges, with the fix.
pub fn misfit(environment: &Environment, found: &Versions, uses_images: bool) -> Option<String> {
    environment.needs().find_map(|(language, ranges)| {
        let version = found.get(&language)?;
        if ranges.iter().any(|range| fits(range, version)) {
            return None;
        }
        let (wanted, fix) = (ranges.last()?, fix(language, ranges, uses_images));
        Some(format!("the task needs {language} {wanted}, and the sandbox has {version}; {fix}"))
    })
}

/// The same of a toolchain that is not there at all. Every sandbox has a Node.
pub fn lack(environment: &Environment, found: &Versions, uses_images: bool) -> Option<String> {
    let is_lacking = |language| language != Language::Node && !found.contains_key(&language);
    let (language, ranges) = environment.needs().find(|(language, _)| is_lacking(*language))?;
    Some(format!(
        "the task needs {language}, and the sandbox has none; {}",
        fix(language, ranges, uses_images)
    ))
}

/// Says once of each pin that a task runs without it.
pub fn warn_of_unmet_pins(environment: &Environment, found: &Versions, uses_images: bool) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    for (language, ranges) in environment.needs() {
        let Some((pin, version)) = ranges.first().zip(found.get(&language)) else { continue };
        if !fits(pin, version) {
            let fix = fix(language, ranges, uses_images);
            let warning =
                format!("the repo pins {language} {pin}, and runs on {version}; for its own, {fix}");
            if SAID.lock().insert(warning.clone()) {
                tracing::warn!("{warning}");
            }
        }
    }
}

fn fix(language: Language, ranges: &[String], uses_images: bool) -> String {
    let release = match ranges.first() {
        Some(channel) if CHANNELS.contains(&channel.as_str()) => channel.clone(),
        _ => versions::rust_release(ranges),
    };
    let python = versions::python_release(ranges);
    match (language, uses_images) {
        (Language::Node, _) => "have `repo.install` and `repo.setup` install no other Node".into(),
        (Language::Python, true) => format!("set `repo.image` to {}", versions::python_image(ranges)),
        (Language::Rust, true) => format!("set `repo.image` to {}", versions::rust_image(ranges)),
        (Language::Go, true) => "set `repo.image` to an image of golang".into(),
        (Language::Python, false) => format!("run `uv python install {python}`, or use Docker"),
        (Language::Rust, false) => format!("run `rustup toolchain install {release}`, or use Docker"),
        (Language::Go, false) => "put `go` on the PATH, or use Docker".into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn needing(toolchain: serde_json::Value) -> Environment {
        let upstream = flow_bench_base::digest::Digest::of("");
        let environment =
            json!({ "upstream": upstream, "agents": [], "resources": {}, "toolchain": toolchain });
        serde_json::from_value(environment).unwrap()
    }

    #[test]
    fn a_node_is_fetched_only_if_the_sandboxs_own_does_not_fit() {
        let fetched = |range: &str, own: &str, locked: Option<&str>| {
            node_to_fetch(&[range.into()], Some(&own.into()), locked.map(String::from).as_ref()).ok()
        };
        assert_eq!(fetched(">=22.12", "24.1.0", None), Some(None));
        assert_eq!(fetched("20", "24.1.0", None), Some(Some("20.20.2".into())));
        assert_eq!(fetched(">=22.12", "20.20.2", Some("22.13.0")), Some(Some("22.13.0".into())));
        assert_eq!(fetched("*", "22.1.0", Some("22.1.0")), Some(None));
        assert_eq!(fetched("14", "20.20.2", None), None);
    }

    #[test]
    fn only_what_a_repo_requires_can_refuse_a_toolchain_or_change_the_image() {
        let found = Versions::from([(Language::Python, "3.11.2".into())]);
        let pinned = needing(json!({ "python": ["3.13", ">=3.9"] }));
        assert_eq!((misfit(&pinned, &found, false), image_for(&pinned)), (None, None));
        let required = needing(json!({ "python": [">=3.13"] }));
        assert_eq!(image_for(&required), Some(BaseImage::Image("python:3.13-slim-bookworm".into())));
        assert_eq!(
            misfit(&required, &found, false).unwrap(),
            "the task needs Python >=3.13, and the sandbox has 3.11.2; run `uv python install 3.13`, or use Docker"
        );
    }

    #[test]
    fn a_later_patch_of_a_locked_python_or_rust_is_no_difference() {
        let differs = |language, locked: &str, found: &str| {
            !Language::differences(&[(language, locked.into())].into(), &[(language, found.into())].into())
                .is_empty()
        };
        assert!(!differs(Language::Python, "3.12.1", "3.12.11"));
        assert!(differs(Language::Python, "3.12.1", "3.13.1"));
        assert!(differs(Language::Rust, "1.97.0", "1.97.0-nightly"));
        assert!(differs(Language::Node, "22.1.0", "22.1.1"));
    }

    #[test]
    fn each_program_words_its_version_in_its_own_way() {
        let said =
            ["v22.24.0", "Python 3.11.2", "rustc 1.97.0-nightly (ab 2026)", "go version go1.19.8 linux", ""];
        let numbers = [Some("22.24.0"), Some("3.11.2"), Some("1.97.0-nightly"), Some("1.19.8"), None];
        assert_eq!(said.map(number_in), numbers);
    }
}
