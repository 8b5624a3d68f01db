//! Reads what a Dockerfile builds on, and fits it to this machine's network and builder.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use flow_bench_source::dockerfile::instructions;
use regex::{Captures, Regex};

use super::builder::Builder;
use crate::network::CERTIFICATE_VARIABLES;

/// Where a stage has this machine's authorities.
pub const CERTIFICATES: &str = "/etc/flow-bench/ca.pem";
/// All that the classic builder knows, on any instruction.
const CLASSIC_FLAGS: [&str; 2] = ["--from=", "--chown="];

#[derive(Debug, PartialEq, Eq)]
pub struct Base {
    pub image: String,
    /// What its `FROM` insists on.
    pub platform: Option<String>,
}

/// The images that the stages start from. Those that only a builder can work out are left to it.
pub fn bases(dockerfile: &str, given: &[(&str, String)]) -> Vec<Base> {
    let mut arguments = HashMap::new();
    let mut stages = vec!["scratch".to_owned()];
    let mut bases = Vec::new();
    let mut is_in_a_stage = false;
    for (keyword, rest) in instructions(dockerfile) {
        if keyword.eq_ignore_ascii_case("ARG") && !is_in_a_stage {
            for declared in shlex::split(&rest).unwrap_or_default() {
                let (name, default) = declared.split_once('=').unwrap_or((&declared, ""));
                let value = given.iter().find(|(other, _)| *other == name).map(|(_, value)| value.clone());
                arguments.insert(name.to_owned(), value.unwrap_or_else(|| expand(default, &arguments)));
            }
        } else if keyword.eq_ignore_ascii_case("FROM") {
            is_in_a_stage = true;
            let line = expand(&rest, &arguments).replace(['"', '\''], "");
            let (flags, words): (Vec<&str>, Vec<&str>) =
                line.split_whitespace().partition(|word| word.starts_with("--"));
            let platform = flags.iter().find_map(|flag| flag.strip_prefix("--platform="));
            let platform = platform.filter(|platform| !platform.contains("TARGET"));
            let is_known =
                |image: &&&str| !image.contains('$') && !platform.is_some_and(|it| it.contains('$'));
            if let Some(image) = words.first().filter(is_known)
                && !stages.contains(&image.to_lowercase())
            {
                bases.push(Base { image: (*image).into(), platform: platform.map(Into::into) });
            }
            stages.extend(words.get(2).map(|name| name.to_lowercase()));
        }
    }
    bases
}

/// Fills in `$NAME`, `${NAME}` and `${NAME:-default}`. One without a value stays as it is.
fn expand(text: &str, arguments: &HashMap<String, String>) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(?:(\w+)|\{(\w+)(?::-([^}]*))?\})").expect("it is a valid pattern"));
    let value = |found: &Captures| {
        let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
        let given = arguments.get(name).map(String::as_str).filter(|value| !value.is_empty());
        given.or(found.get(3).map(|default| default.as_str())).unwrap_or(&found[0]).to_owned()
    };
    VARIABLE.replace_all(text, value).into_owned()
}

/// Each stage gets the authorities from the image `authorities`, and declares these build arguments.
pub fn adapt(dockerfile: &str, authorities: &str, arguments: &[String], builder: Builder) -> Result<String> {
    let mut preamble = format!("COPY --from={authorities} /ca.pem {CERTIFICATES}\n");
    for name in CERTIFICATE_VARIABLES {
        preamble += &format!("ARG {name}={CERTIFICATES}\n");
    }
    for name in arguments {
        preamble += &format!("ARG {name}\n");
    }
    let mut adapted = String::new();
    for (keyword, rest) in instructions(dockerfile) {
        adapted += &match keyword.to_uppercase().as_str() {
            "FROM" => format!("FROM {rest}\n{preamble}"),
            keyword @ ("RUN" | "COPY" | "ADD") => format!("{keyword} {}\n", fit(keyword, &rest, builder)?),
            _ => format!("{keyword} {rest}\n"),
        };
    }
    Ok(adapted)
}

/// Drops a mounted cache for every builder, so that they all make the same image, and refuses what the classic
/// one would fail on or misread.
fn fit(keyword: &str, mut rest: &str, builder: Builder) -> Result<String> {
    let mut flags = Vec::new();
    while rest.trim_start().starts_with("--") {
        let flag;
        (flag, rest) = rest.trim_start().split_once(char::is_whitespace).unwrap_or((rest, ""));
        if !(flag.starts_with("--mount=") && flag.contains("type=cache")) {
            flags.push(flag);
        }
    }
    let unknown = flags.iter().find(|flag| !CLASSIC_FLAGS.iter().any(|known| flag.starts_with(known)));
    let here_document = rest.contains('\n').then_some("<<");
    if builder == Builder::Classic
        && let Some(feature) = unknown.copied().or(here_document)
    {
        bail!(
            "the Dockerfile's `{keyword} {feature}` needs BuildKit; install Docker's buildx plugin, or build the \
             image yourself and name it in `repo.image`"
        );
    }
    flags.push(rest);
    Ok(flags.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stage_gets_the_settings_and_a_cache_is_dropped() {
        let written =
            "from a AS b\nRUN --mount=type=cache,target=/c python -c '\\\n  from x import y'\n# FROM\nFROM b";
        let adapted = adapt(written, "ca", &["PIP_INDEX_URL".into()], Builder::Classic).unwrap();
        let lines: Vec<&str> =
            adapted.lines().filter(|line| !line.starts_with("ARG") || !line.contains('=')).collect();
        let added = ["COPY --from=ca /ca.pem /etc/flow-bench/ca.pem", "ARG PIP_INDEX_URL"];
        let own = ["RUN python -c '  from x import y'", "# FROM", "FROM b"];
        assert_eq!(lines, [&["FROM a AS b"][..], &added, &own, &added].concat());
    }

    #[test]
    fn what_needs_buildkit_is_kept_for_it_and_refused_for_the_classic_builder() {
        for (written, named) in [
            ("RUN --mount=type=bind,target=/n x\n", "`RUN --mount=type=bind,target=/n`"),
            ("COPY --from=a --chmod=755 x /\n", "`COPY --chmod=755`"),
            ("RUN python3 <<'END'\nfrom x import y\n\n  # z \\\nEND\n", "`RUN <<`"),
        ] {
            assert_eq!(adapt(written, "ca", &[], Builder::BuildKit).unwrap(), written);
            assert!(adapt(written, "ca", &[], Builder::Classic).unwrap_err().to_string().contains(named));
        }
        let ordinary = "COPY --chown=1:1 x /\nRUN echo $((1<<2)) '<<A' && cat <<<b\n";
        assert_eq!(adapt(ordinary, "ca", &[], Builder::Classic).unwrap(), ordinary);
    }

    #[test]
    fn the_bases_are_the_images_that_are_no_stage() {
        let written = "\u{feff}ARG V=\"3.12\" BASE=unused\r\nARG UNSET\r\nFROM python:${V}-slim AS Build\r\nARG V=9\r\nFROM build\r\n\
            FROM --platform=linux/amd64 $BASE\nFROM --platform=$BUILDPLATFORM go\nFROM --platform=$TARGETPLATFORM a:$V\n\
            FROM ${UNSET:-b}\nFROM c:$TARGETARCH\nFROM scratch\nFROM";
        let found = bases(written, &[("BASE", "mine".into())]);
        let found: Vec<_> =
            found.iter().map(|base| (base.image.as_str(), base.platform.as_deref())).collect();
        assert_eq!(
            found,
            [("python:3.12-slim", None), ("mine", Some("linux/amd64")), ("a:3.12", None), ("b", None)]
        );
    }
}
