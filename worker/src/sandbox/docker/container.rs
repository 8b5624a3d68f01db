//! What an engine is asked for, to make one sandbox.

use std::collections::HashMap;

use bollard::models::{ContainerCreateBody, HostConfig, HostConfigLogConfig};

use super::builder::setup_network;
use super::engine::{Engine, LIMITS_FIX};
use super::images::{Images, environment_image};
use crate::sandbox::backend::{Purpose, Spec};
use crate::sandbox::layout::{SUPERVISOR, USER_ID, WRITABLE};

pub const LABEL: &str = "flow-bench.job";
/// Takes the limits on memory and processes, a complaint, and the program to start if the kernel has those limits.
/// An engine may accept a limit and drop it.
const START_IF_BOUNDED: &str = r#"is_within() { read -r limit <"/sys/fs/cgroup/$1" && [ "$limit" -le "$2" ]; } 2>/dev/null
{ is_within memory.max "$1" || is_within memory/memory.limit_in_bytes "$1"; } &&
  { is_within pids.max "$2" || is_within pids/pids.max "$2"; } && exec "$4"
echo "$3" >&2
exit 1"#;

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
        entrypoint: Some(["sh", "-c", START_IF_BOUNDED, "start"].map(Into::into).into()),
        cmd: Some(vec![
            memory.to_string(),
            spec.resources.processes.to_string(),
            format!("the engine ignores its limit on memory or processes; {LIMITS_FIX}"),
            SUPERVISOR.into(),
        ]),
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
