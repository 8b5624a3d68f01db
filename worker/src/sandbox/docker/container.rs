//! What an engine is asked for, to make one sandbox.

use std::collections::HashMap;

use bollard::models::{ContainerCreateBody, HostConfig, HostConfigLogConfig};
use flow_bench_protocol::stored::environment::Resources;

use super::builder::setup_network;
use super::engine::{Engine, LIMITS_FIX};
use super::images::{Images, environment_image};
use crate::sandbox::backend::{Purpose, Spec, StartCheck};
use crate::sandbox::command::Command;
use crate::sandbox::layout::{SUPERVISOR, USER_ID, WRITABLE};

pub const LABEL: &str = "flow-bench.job";
/// Takes the limits on memory and processes, and looks for them in both versions of cgroups.
const HAS_LIMITS: &str = r#"is_within() { read -r limit <"/sys/fs/cgroup/$1" && [ "$limit" -le "$2" ]; } 2>/dev/null
{ is_within memory.max "$1" || is_within memory/memory.limit_in_bytes "$1"; } &&
  { is_within pids.max "$2" || is_within pids/pids.max "$2"; }"#;

/// An engine may accept a limit and drop it.
pub fn check_of_limits(resources: Resources) -> StartCheck {
    let limits = [(u64::from(resources.memory_mb) << 20).to_string(), resources.processes.to_string()];
    StartCheck {
        command: Command::script(HAS_LIMITS).args(limits).cwd("/"),
        problem: format!("the engine ignores a sandbox's limit on memory or processes; {LIMITS_FIX}"),
    }
}

pub fn request(engine: &Engine, spec: &Spec<'_>) -> ContainerCreateBody {
    let is_set_up = matches!(spec.purpose, Purpose::SetUp);
    let size = spec.resources.disk_mb;
    // Podman refuses `uid`. Its `U` gives a folder to the container's user.
    let owner = if engine.is_podman { "U".into() } else { format!("uid={USER_ID},gid={USER_ID}") };
    let own = format!("rw,exec,nosuid,nodev,size={size}m,{owner}");
    let mut tmpfs: HashMap<String, String> = WRITABLE.map(|folder| (folder.into(), own.clone())).into();
    if matches!(spec.purpose, Purpose::Verify { .. }) {
        tmpfs.insert("/hidden".into(), format!("rw,exec,nosuid,nodev,size={size}m,mode=755"));
    }
    let memory = i64::from(spec.resources.memory_mb) << 20;
    let saved = spec.purpose.environment().or(spec.install);
    ContainerCreateBody {
        image: Some(saved.map_or_else(|| Images(engine).tools(spec.toolchain), environment_image)),
        entrypoint: Some(vec![SUPERVISOR.into()]),
        cmd: Some(Vec::new()),
        user: Some(format!("{USER_ID}:{USER_ID}")),
        working_dir: Some("/".into()),
        labels: Some(HashMap::from([(LABEL.into(), spec.job.into())])),
        attach_stdin: Some(true),
        open_stdin: Some(true),
        stdin_once: Some(true),
        hostname: if is_set_up { None } else { Some("sandbox".into()) },
        host_config: Some(HostConfig {
            network_mode: if is_set_up { setup_network() } else { Some("none".into()) },
            readonly_rootfs: Some(!is_set_up),
            tmpfs: Some(tmpfs),
            cap_drop: Some(vec!["ALL".into()]),
            security_opt: Some(vec!["no-new-privileges".into()]),
            memory: Some(memory),
            memory_swap: Some(memory),
            pids_limit: Some(spec.resources.processes.into()),
            init: Some(true),
            auto_remove: Some(true),
            // Or the engine would write all of the tunnel's traffic to its disk.
            log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
            ..Default::default()
        }),
        ..Default::default()
    }
}
