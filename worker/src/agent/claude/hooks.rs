//! Makes a pack's hooks run as they would in a person's session, and runs each once by itself.

use flow_bench_agents::cli::registry::PROJECT_VARIABLE;
use flow_bench_protocol::job::pack::Hooks;
use regex::Regex;
use serde_json::{Value, json};

use crate::agent::pack::LoadedPack;
use crate::agent::setting::Setting;
use crate::sandbox::{Command, REPO};

/// Each turn after the first resumes the session, which a person never does.
const RESUME: &str = "resume";
const OTHER_STARTS: [&str; 3] = ["startup", "clear", "compact"];
const SAMPLE_FILE: &str = "/repo/sample.txt";
const TRANSCRIPT: &str = "/tmp/transcript.jsonl";

pub fn for_one_session(hooks: &Hooks) -> Hooks {
    let fit_all = |(event, groups): (&String, &Vec<Value>)| {
        (event.clone(), groups.iter().filter_map(|group| fit(event, group.clone())).collect())
    };
    let mut hooks: Hooks = hooks.iter().map(fit_all).collect();
    hooks.retain(|_, groups| !groups.is_empty());
    hooks
}

/// Every turn is a process that starts and ends, but the session starts only once, and is never left.
pub fn fit(event: &str, mut group: Value) -> Option<Value> {
    let matcher = group["matcher"].as_str().unwrap_or_default();
    match event {
        "SessionEnd" => None,
        "SessionStart" if group.is_object() && matches(matcher, RESUME) => {
            let starts: Vec<&str> =
                OTHER_STARTS.into_iter().filter(|start| matches(matcher, start)).collect();
            group["matcher"] = starts.join("|").into();
            (!starts.is_empty()).then_some(group)
        }
        _ => Some(group),
    }
}

fn matches(matcher: &str, name: &str) -> bool {
    matches!(matcher, "" | "*")
        || matcher.split([',', '|']).any(|listed| listed.trim() == name)
        || Regex::new(matcher).is_ok_and(|pattern| pattern.is_match(name))
}

/// Outside a plugin the CLI does not set the variables, and hooks choose their output by them.
pub fn outside_a_plugin(loaded: &LoadedPack) -> Hooks {
    let assignments = loaded.variables().map(|(name, value)| format!("{name}={value}"));
    let mut hooks = loaded.pack.hooks.clone();
    for group in hooks.values_mut().flatten() {
        *group = loaded.filled_json(group);
        for hook in group.get_mut("hooks").and_then(Value::as_array_mut).into_iter().flatten() {
            let Some(command) = hook["command"].as_str().map(String::from) else { continue };
            if let Some(args) = hook.get_mut("args").and_then(Value::as_array_mut) {
                args.splice(0..0, assignments.iter().chain([&command]).map(|word| json!(word)));
                hook["command"] = "env".into();
            } else {
                hook["command"] = format!("export {}; {command}", assignments.join(" ")).into();
            }
        }
    }
    hooks
}

pub fn trials(setting: Setting<'_>, loaded: &LoadedPack) -> Vec<(String, Command)> {
    let mut trials = Vec::new();
    let mut seen = Vec::new();
    for (event, groups) in for_one_session(&loaded.pack.hooks) {
        for group in groups.iter().map(|group| loaded.filled_json(group)) {
            for hook in group["hooks"].as_array().into_iter().flatten() {
                let Some(argv) = argv(hook).filter(|argv| !seen.contains(&(event.clone(), argv.clone())))
                else {
                    continue;
                };
                seen.push((event.clone(), argv.clone()));
                let command = Command::script(r#": >>"$1"; shift; exec "$@" >/dev/null"#)
                    .args([TRANSCRIPT])
                    .args(argv)
                    .envs(loaded.variables())
                    .envs([(PROJECT_VARIABLE, REPO), ("CLAUDE_ENV_FILE", "/tmp/session-env")])
                    .stdin(sample_event(&event, group["matcher"].as_str().unwrap_or_default()).to_string());
                trials.push((event.clone(), setting.in_the_agents_shell(command)));
            }
        }
    }
    trials
}

/// `None` for a hook that is no command.
fn argv(hook: &Value) -> Option<Vec<String>> {
    let command = hook["command"].as_str()?.replace(&format!("${{{PROJECT_VARIABLE}}}"), REPO);
    let Some(args) = hook["args"].as_array() else {
        let shell = if hook["shell"] == "bash" { "bash" } else { "sh" };
        return Some(vec![shell.into(), "-c".into(), command]);
    };
    let args = args
        .iter()
        .filter_map(Value::as_str)
        .map(|arg| arg.replace(&format!("${{{PROJECT_VARIABLE}}}"), REPO));
    Some([command].into_iter().chain(args).collect())
}

fn sample_event(event: &str, matcher: &str) -> Value {
    let first_named = matcher.split(|c: char| !c.is_alphanumeric() && c != '_').find(|name| !name.is_empty());
    json!({
        "session_id": "00000000-0000-4000-8000-000000000000",
        "transcript_path": TRANSCRIPT,
        "cwd": REPO,
        "permission_mode": "default",
        "hook_event_name": event,
        "source": "startup",
        "trigger": "auto",
        "prompt": "Hello.",
        "message": "Hello.",
        "last_assistant_message": "Noted.",
        "stop_hook_active": false,
        "tool_name": first_named.unwrap_or("Bash"),
        "tool_use_id": "sample",
        "tool_input": { "command": "true", "file_path": SAMPLE_FILE, "content": "", "old_string": "", "new_string": "" },
        "tool_response": {},
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_hook_runs_between_turns_that_would_not_in_a_persons_session() {
        let groups =
            |matchers: &[Value]| matchers.iter().map(|matcher| json!({ "matcher": matcher })).collect();
        let written = [
            json!(null),
            json!("startup|resume"),
            json!("resume"),
            json!("^(compact|resume)$"),
            json!("clear"),
        ];
        let hooks = Hooks::from([
            ("SessionStart".into(), groups(&written)),
            ("SessionEnd".into(), groups(&[json!(null)])),
            ("Stop".into(), groups(&[json!(null)])),
        ]);
        let starts = ["startup|clear|compact", "startup", "compact", "clear"].map(Value::from);
        let expected =
            Hooks::from([("SessionStart".into(), groups(&starts)), ("Stop".into(), groups(&[json!(null)]))]);
        assert_eq!(for_one_session(&hooks), expected);
    }
}
