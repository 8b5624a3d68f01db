//! Fits a Dockerfile to this machine's network, and to the builder that every engine has.

use anyhow::{Result, bail};

use crate::network::CERTIFICATE_VARIABLES;

/// Where a stage has this machine's authorities.
pub const CERTIFICATES: &str = "/etc/flow-bench/ca.pem";

/// Each stage gets the authorities from the image `authorities`, and declares these build arguments.
pub fn adapt(dockerfile: &str, authorities: &str, arguments: &[String]) -> Result<String> {
    let mut preamble = format!("COPY --from={authorities} /ca.pem {CERTIFICATES}\n");
    for name in CERTIFICATE_VARIABLES {
        preamble += &format!("ARG {name}={CERTIFICATES}\n");
    }
    for name in arguments {
        preamble += &format!("ARG {name}\n");
    }
    let mut adapted = String::new();
    let mut instruction = String::new();
    for line in dockerfile.lines() {
        let is_blank = line.trim().is_empty() || line.trim_start().starts_with('#');
        if !is_blank && instruction.is_empty() {
            instruction = line.split_whitespace().next().unwrap_or_default().to_uppercase();
        }
        adapted += &if instruction == "RUN" && !is_blank { without_caches(line)? } else { line.into() };
        adapted.push('\n');
        if !is_blank && !line.trim_end().ends_with('\\') && std::mem::take(&mut instruction) == "FROM" {
            adapted += &preamble;
        }
    }
    Ok(adapted)
}

/// Only BuildKit has mounts. One that is a cache changes nothing but a build's speed.
fn without_caches(line: &str) -> Result<String> {
    let words: Vec<&str> = line.split(' ').collect();
    let is_a_flag = |word: &&&str| {
        word.trim().is_empty() || word.eq_ignore_ascii_case("RUN") || word.trim().starts_with("--mount=")
    };
    let (flags, command) = words.split_at(words.iter().take_while(is_a_flag).count());
    if let Some(mount) = flags.iter().find(|flag| flag.contains("--mount=") && !flag.contains("type=cache")) {
        bail!(
            "the Dockerfile's `RUN {}` needs BuildKit; build the image yourself, and name it in `repo.image`",
            mount.trim()
        );
    }
    let kept = flags.iter().filter(|flag| !flag.contains("--mount=")).chain(command);
    Ok(kept.copied().collect::<Vec<_>>().join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stage_gets_the_settings_and_a_cache_is_dropped() {
        let written =
            "from a AS b\nRUN --mount=type=cache,target=/c python -c '\\\n  from x import y'\n# FROM\nFROM b";
        let adapted = adapt(written, "ca", &["PIP_INDEX_URL".into()]).unwrap();
        let lines: Vec<&str> =
            adapted.lines().filter(|line| !line.starts_with("ARG") || !line.contains('=')).collect();
        let added = ["COPY --from=ca /ca.pem /etc/flow-bench/ca.pem", "ARG PIP_INDEX_URL"];
        let own = ["RUN python -c '\\", "  from x import y'", "# FROM", "FROM b"];
        assert_eq!(lines, [&["from a AS b"][..], &added, &own, &added].concat());
        assert!(
            adapt("FROM a\nRUN --mount=type=secret,id=n x", "ca", &[])
                .unwrap_err()
                .to_string()
                .contains("repo.image")
        );
    }
}
