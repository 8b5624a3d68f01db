//! Says what each pack holds, what of it was loaded, and what a config would go without.

use std::collections::BTreeSet;

use flow_bench_agents::cli::registry;
use flow_bench_base::text::count;
use flow_bench_protocol::job::pack::{Hooks, plain_name};
use flow_bench_protocol::stored::config::Config;
use flow_bench_protocol::stored::config::Install;
use flow_bench_protocol::stored::treatment::PackProof;

use super::finding::{Finding, Status, some_of};
use crate::plan::Plan;
use crate::suite::packs::ResolvedPack;

/// What the packs' files show.
pub fn check(plan: &Plan) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (name, resolved) in &plan.packs {
        let subject = format!("pack {name}");
        findings.extend(notes(resolved).into_iter().map(|note| Finding::new(Status::Note, &subject, note)));
        let warnings = warnings(resolved, &plan.suite.packs[name].without);
        findings.extend(warnings.into_iter().map(|warning| Finding::new(Status::Warn, &subject, warning)));
    }
    for (id, config) in &plan.configs {
        let packs: Vec<&ResolvedPack> = config.packs.iter().map(|name| &plan.packs[name]).collect();
        let mut warnings = overwritten_parts(&packs);
        warnings.extend(packs.iter().filter_map(|resolved| dangling_references(resolved)));
        // A selection suite's conditions say for themselves whether they want the hook.
        if plan.selection.is_none() {
            warnings.extend(packs.iter().filter_map(|resolved| unused_parts(resolved, config)));
            warnings.extend(packs.iter().filter_map(|resolved| untyped_commands(resolved, config)));
        }
        findings.extend(warnings.into_iter().map(|warning| Finding::new(Status::Warn, id, warning)));
    }
    findings
}

/// What the check of a config's treatment showed of one of its packs.
pub fn loaded(config: &str, proof: &PackProof) -> Vec<Finding> {
    let PackProof { name, subagents, trials, missing_programs, missing_for_one_skill, .. } = proof;
    let mut findings = Vec::new();
    let mut add = |status, detail| findings.push(Finding::new(status, config, detail));
    if !subagents.is_empty() {
        add(
            Status::Pass,
            format!("the CLI has {} of {name}: {}", count(subagents.len(), "subagent"), some_of(subagents)),
        );
    }
    let started: BTreeSet<&String> =
        trials.iter().filter(|trial| trial.error.is_none()).map(|trial| &trial.what).collect();
    if !started.is_empty() {
        add(
            Status::Pass,
            format!("these of {name} were tried, and work: {}", some_of(&Vec::from_iter(started))),
        );
    }
    for trial in trials {
        if let Some(error) = &trial.error {
            add(
                Status::Warn,
                format!("the {} of {name} starts, but on a made-up event it {error}", trial.what),
            );
        }
    }
    if !missing_programs.is_empty() {
        let programs = some_of(missing_programs);
        add(
            Status::Warn,
            format!(
                "the skills of {name} call {programs}, which the sandbox lacks; the pack's `setup` can install programs"
            ),
        );
    }
    if !missing_for_one_skill.is_empty() {
        let programs = some_of(missing_for_one_skill);
        add(
            Status::Note,
            format!("the sandbox lacks these, each of which one skill of {name} shows: {programs}"),
        );
    }
    findings
}

fn notes(resolved: &ResolvedPack) -> Vec<String> {
    let ResolvedPack { pack, contents, .. } = resolved;
    if pack.install == Install::Command || contents.is_empty() {
        return Vec::new();
    }
    let commands = contents.skills.all.iter().filter(|skill| skill.folder().is_none()).count();
    let held = parts(&[
        (contents.skills.all.len() - commands, "skill"),
        (commands, "command"),
        (contents.subagents.len(), "subagent"),
        (hook_count(&contents.hooks), "hook"),
        (contents.servers.len(), "MCP server"),
        (contents.language_servers.len(), "language server"),
    ]);
    let mut notes = vec![format!("it holds {held}")];
    let left_out =
        contents.skills.all.iter().filter(|skill| pack.skills.iter().all(|chosen| chosen.name != skill.name));
    let left_out: Vec<&String> = left_out.map(|skill| &skill.name).collect();
    if !left_out.is_empty() {
        notes.push(format!("its manifest or its entry leaves out {}", some_of(&left_out)));
    }
    let muted = pack.skills.iter().filter(|skill| pack.muted.contains_key(&skill.file));
    let muted: Vec<&String> = muted.map(|skill| &skill.name).collect();
    if !muted.is_empty() {
        notes.push(format!("its entry mutes {}", some_of(&muted)));
    }
    if pack.hooks.contains_key("SessionEnd") {
        notes.push("its SessionEnd hooks do not run, since a run's session lasts until it is graded".into());
    }
    notes
}

fn warnings(resolved: &ResolvedPack, without: &[String]) -> Vec<String> {
    let ResolvedPack { pack, contents, unused_settings, .. } = resolved;
    let mut warnings = Vec::new();
    if contents.skills.are_buried && pack.install != Install::Command {
        warnings.push(
            r#"its skills lie where no CLI looks for them; if it has an installer, use "install": "command""#
                .into(),
        );
    }
    if !contents.skills.strays.is_empty() && pack.install != Install::Command {
        let strays = some_of(&contents.skills.strays);
        warnings.push(format!("these lie apart from its other skills, and are not installed: {strays}"));
    }
    if !unused_settings.is_empty() {
        warnings
            .push(format!("of its settings only the hooks are taken, and not {}", some_of(unused_settings)));
    }
    let is_read_by_a_hook = |name: &&str| resolved.is_used_by_a_hook(&format!("{name}/SKILL.md"));
    for name in without.iter().map(|name| plain_name(name)).filter(is_read_by_a_hook) {
        warnings.push(format!(
            r#"`without` leaves out {name}, but a hook reads that skill's file; "hooks": false leaves the hook out too"#
        ));
    }
    warnings
}

/// What the pack's kind of install, or the config's CLI, has no use for.
fn unused_parts(resolved: &ResolvedPack, config: &Config) -> Option<String> {
    let ResolvedPack { pack, contents, .. } = resolved;
    let profile = registry::cli(config.agent).profile();
    let (cause, unused) = if pack.install == Install::SkillsCli {
        let commands = contents.skills.listed.iter().filter(|skill| skill.folder().is_none()).count();
        let unused = [
            (commands, "command"),
            (contents.subagents.len(), "subagent"),
            (hook_count(&contents.hooks), "hook"),
            (contents.servers.len(), "MCP server"),
        ];
        ("`skills-cli` does not install".into(), parts(&unused))
    } else if !profile.runs_hooks && profile.loads_claude_plugins && pack.install == Install::Plugin {
        let cause =
            format!("{} gives the model nothing but a top-level `additionalContext` from", config.agent);
        (cause, parts(&[(hook_count(&pack.hooks), "hook")]))
    } else if !profile.runs_hooks {
        let unused = [
            (pack.subagents.len(), "subagent"),
            (hook_count(&pack.hooks), "hook"),
            (pack.language_servers.len(), "language server"),
        ];
        (format!("{} does not use", config.agent), parts(&unused))
    } else {
        return None;
    };
    (!unused.is_empty()).then(|| format!("{cause} the {unused} of {}", pack.name))
}

/// A pack that mostly waits for commands is hardly tested by steps that type none.
fn untyped_commands(resolved: &ResolvedPack, config: &Config) -> Option<String> {
    let pack = &resolved.pack;
    let typed = resolved.typed_commands();
    let acts_by_itself = !pack.hooks.is_empty() || 2 * typed.len() <= pack.skills.len();
    if acts_by_itself || config.steps.iter().any(|step| step.command.is_some()) {
        return None;
    }
    let how = if typed.len() == pack.skills.len() { "only" } else { "mostly" };
    Some(format!(
        "{} acts {how} on typed commands, such as {}, and no step types one; give a step such as \"/COMMAND {{task}}\", with `try` by --step",
        pack.name,
        some_of(&typed),
    ))
}

fn overwritten_parts(packs: &[&ResolvedPack]) -> Vec<String> {
    let mut warnings = Vec::new();
    for (index, later) in packs.iter().enumerate() {
        for earlier in &packs[..index] {
            let differs = |path: &&str| {
                later.added_files.get(path).is_some_and(|file| Some(file) != earlier.added_files.get(path))
            };
            let paths: Vec<&str> = earlier.added_files.paths().filter(differs).collect();
            let names = shared_names(earlier, later);
            let (earlier, later) = (&earlier.pack.name, &later.pack.name);
            if !names.is_empty() {
                let names = some_of(&names);
                warnings.push(format!(
                    "{earlier} and {later} both have {names}, and only that of {earlier} remains"
                ));
            }
            if !paths.is_empty() {
                warnings.push(format!(
                    "{earlier} and {later} both add {}, and only that of {later} remains",
                    some_of(&paths)
                ));
            }
        }
    }
    warnings
}

/// Of subagents and servers. A plugin's have its name before theirs.
fn shared_names(one: &ResolvedPack, other: &ResolvedPack) -> Vec<String> {
    let names = |resolved: &ResolvedPack| -> BTreeSet<String> {
        let subagents =
            resolved.pack.subagents.iter().map(|subagent| format!("the subagent {}", subagent.name));
        let servers = resolved.pack.servers.keys().map(|server| format!("the MCP server {server}"));
        subagents.chain(servers).filter(|_| resolved.files.get(registry::PLUGIN_MANIFEST).is_none()).collect()
    };
    names(one).intersection(&names(other)).cloned().collect()
}

fn hook_count(hooks: &Hooks) -> usize {
    hooks.values().flatten().filter_map(|group| group["hooks"].as_array()).map(Vec::len).sum()
}

fn parts(counts: &[(usize, &str)]) -> String {
    let some = counts.iter().filter(|(number, _)| *number > 0);
    some.map(|(number, noun)| count(*number, noun)).collect::<Vec<_>>().join(", ")
}

/// Mentions such as `plugin:skill` that will not resolve: the skill is left out, or the prefix is another.
fn dangling_references(resolved: &ResolvedPack) -> Option<String> {
    let pack = &resolved.pack;
    let is_a_subagent = |name: &str| pack.subagents.iter().any(|subagent| subagent.name == plain_name(name));
    let mut dangling = BTreeSet::new();
    for text in pack.skills.iter().filter_map(|skill| resolved.files.text(&skill.file)) {
        for word in text.split(|c: char| !(c.is_alphanumeric() || "-_:".contains(c))) {
            let word = word.trim_end_matches(':');
            let Some((prefix, name)) = word.split_once(':').filter(|(prefix, _)| !prefix.is_empty()) else {
                continue;
            };
            let resolves = pack.skill(word).is_some();
            let dangles = if prefix == pack.plugin {
                !(resolves || is_a_subagent(name)) || pack.install == Install::SkillsCli
            } else {
                !resolves && prefix != "skill" && pack.skill(name).is_some() && name.contains('-')
            };
            if dangles {
                dangling.insert(word.to_owned());
            }
        }
    }
    let dangling = Vec::from_iter(dangling);
    (!dangling.is_empty()).then(|| {
        format!("the skills of {} mention {}, which will not resolve", pack.name, some_of(&dangling))
    })
}
