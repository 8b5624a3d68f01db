//! Fits a Dockerfile to this machine's network, and to the builder that every engine has.

use anyhow::{Result, ensure};
use flow_bench_source::dockerfile::instructions;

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
    for (keyword, rest) in instructions(dockerfile) {
        adapted += &match keyword.to_uppercase().as_str() {
            "FROM" => format!("FROM {rest}\n{preamble}"),
            "RUN" => format!("RUN {}\n", without_caches(&rest)?),
            _ => format!("{keyword} {rest}\n"),
        };
    }
    Ok(adapted)
}

/// Only BuildKit has mounts. A cache changes nothing but a build's speed.
fn without_caches(mut command: &str) -> Result<&str> {
    while let Some(rest) = command.trim_start().strip_prefix("--mount=") {
        let mount;
        (mount, command) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        ensure!(
            mount.contains("type=cache"),
            "the Dockerfile's `RUN --mount={mount}` needs BuildKit; build the image yourself, and name it in `repo.image`"
        );
    }
    Ok(command)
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
        let own = ["RUN python -c '  from x import y'", "# FROM", "FROM b"];
        assert_eq!(lines, [&["FROM a AS b"][..], &added, &own, &added].concat());
        assert!(
            adapt("FROM a\nRUN --mount=type=secret,id=n x", "ca", &[])
                .unwrap_err()
                .to_string()
                .contains("repo.image")
        );
    }
}
