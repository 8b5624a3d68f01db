//! What the logs suggest changing. A finding states only sums that the logs give, and quotes none of their text.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use flow_bench_base::text::{clip, count};
use flow_bench_protocol::stored::bill::{Item, ItemKind};
use flow_bench_protocol::stored::inspection::{Finding, Part, Subject, bare_model};
use flow_bench_protocol::stored::stages::Stages;
use flow_bench_protocol::stored::usage::Usd;

use crate::lost_caches::{Cause, LostCaches};

const MOST_FINDINGS: usize = 5;
/// Of the total. A smaller sum is not worth a person's time.
const LEAST_SHARE: f64 = 0.01;
const DEAREST_SESSIONS: usize = 3;
const LONGEST_NAME: usize = 60;
/// Claude Code's settings for the caches of main conversations, and of subagents.
const LIFETIME_SETTINGS: [&str; 2] =
    ["CLAUDE_CODE_PROMPT_CACHE_TTL", "CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL"];
const INIT: &str = "flow-bench init suite --from-history 12";
const TRIM: &str = "flow-bench try PACK --out tried && flow-bench trim --suite tried/suite --config pack";

pub struct Sums<'a> {
    pub stages: &'a Stages,
    pub lost: &'a LostCaches,
    /// By skill: its requests from each load until the next prompt, and their cost.
    pub first_turns: &'a BTreeMap<String, (usize, Usd)>,
    pub is_partly_priced: bool,
    /// The dearest first.
    pub sessions: &'a [Part],
    pub models: &'a [Part],
    pub offered: usize,
    pub never_loaded: usize,
}

impl Sums<'_> {
    /// Waste comes first, and then the largest sums.
    pub fn findings(&self) -> Vec<Finding> {
        let all = [
            self.lost_caches(),
            self.unused_skills(),
            self.sessions(),
            self.model(),
            self.skill(),
            self.tool(),
        ];
        let mut found: Vec<Finding> = all.into_iter().flatten().collect();
        found.retain(|finding| finding.usd > Usd::ZERO && self.share(finding.usd) >= LEAST_SHARE);
        found.sort_by_key(|finding| Reverse((finding.is_waste, finding.usd)));
        found.truncate(MOST_FINDINGS);
        found
    }

    fn share(&self, usd: Usd) -> f64 {
        self.stages.total.usd.map_or(0.0, |total| usd.dollars() / total.dollars())
    }

    fn finding(&self, subject: Subject, usd: Usd, what: &str, evidence: String, action: &str) -> Finding {
        let bill = if self.is_partly_priced { "the work that has a price" } else { "the bill" };
        Finding {
            subject,
            usd,
            is_waste: matches!(subject, Subject::LostCaches | Subject::UnusedSkills),
            title: format!("{what} {usd}, or {:.0}% of {bill}.", 100.0 * self.share(usd)),
            evidence,
            sessions: Vec::new(),
            action: action.into(),
            command: None,
        }
    }

    fn item(&self, is_wanted: impl Fn(&Item) -> bool) -> Option<&Item> {
        self.stages.items.iter().find(|item| is_wanted(item))
    }

    fn lost_caches(&self) -> Option<Finding> {
        let mut causes = Vec::from_iter(&self.lost.by_cause);
        causes.sort_by_key(|(_, losses)| Reverse(losses.usd));
        let requests: u64 = causes.iter().map(|(_, losses)| losses.requests).sum();
        let why = causes.iter().map(|(cause, losses)| {
            let when = match cause {
                Cause::Pause => "after a pause that outlasted the cache",
                Cause::Model => "after a change of model",
                Cause::Pruning => "after the CLI had cleared old tool results",
                Cause::NoCache => "with caching turned off",
                Cause::Unknown => "with no cause in the logs",
            };
            format!("{} {when} ({})", losses.requests, losses.usd)
        });
        let evidence = format!(
            "{} paid in full for a conversation that had been sent before: {}.",
            count(requests as usize, "request"),
            Vec::from_iter(why).join(", ")
        );
        let mut action = match causes.first()?.0 {
            Cause::Pause => {
                "A cache expires while it waits for you or for a slow command. Run /compact before a long break, or \
                 start a new session after it."
            }
            Cause::Pruning => "Start a new session for each task, so that the CLI need not make room.",
            Cause::NoCache => "Turn prompt caching on: look for DISABLE_PROMPT_CACHING, or a proxy that drops it.",
            Cause::Model => "Choose the model as a session begins, since each model has a cache of its own.",
            Cause::Unknown => {
                "Look for what changes the start of the prompt within a session, such as an MCP server that \
                 connects, a switch of thinking or effort, or a proxy."
            }
        }
        .to_owned();
        let savings = self.lost.lifetimes.iter().zip(LIFETIME_SETTINGS);
        let (saved, settings): (Vec<Usd>, Vec<_>) =
            savings.filter_map(|(lifetimes, setting)| Some((lifetimes.saving()?, setting))).unzip();
        let saved = saved.into_iter().sum();
        if self.share(saved) >= LEAST_SHARE {
            action += &format!(
                " A one-hour cache would have saved {saved}, although it costs more to write. In Claude Code, set \
                 {} to 1h.",
                settings.join(" and ")
            );
        }
        let usd = causes.iter().map(|(_, losses)| losses.usd).sum();
        Some(self.finding(Subject::LostCaches, usd, "Lost prompt caches cost", evidence, &action))
    }

    fn unused_skills(&self) -> Option<Finding> {
        let listing = self.item(|item| item.kind == ItemKind::SkillList)?.usd?;
        let (unused, all) = (self.never_loaded, self.offered.max(1));
        let usd = Usd::from(listing.dollars() * unused as f64 / all as f64);
        let evidence = format!(
            "Every request carries the list of skills, which cost about {listing}. Of the {all} skills on it, \
             {unused} never loaded. This estimate gives each skill an equal share."
        );
        let action = "Uninstall those that you do not need; they are named under the bill.";
        let finding =
            self.finding(Subject::UnusedSkills, usd, "Skills that never loaded cost about", evidence, action);
        Some(Finding { command: Some(TRIM), ..finding })
    }

    /// Only where they cost twice their share of the sessions.
    fn sessions(&self) -> Option<Finding> {
        let dearest = self.sessions.get(..DEAREST_SESSIONS)?;
        let usd: Usd = dearest.iter().filter_map(|session| session.usd).sum();
        if self.share(usd) < 2.0 * DEAREST_SESSIONS as f64 / self.sessions.len() as f64 {
            return None;
        }
        let evidence = format!(
            "They made {}, the largest of which carried {}. The median of all sessions is {}.",
            count(dearest.iter().map(|session| session.requests as usize).sum(), "request"),
            tokens(dearest.iter().map(|session| session.largest_prompt).max().filter(|tokens| *tokens > 0)?),
            self.sessions[self.sessions.len() / 2].usd?
        );
        let what = format!("The {DEAREST_SESSIONS} dearest sessions cost");
        let action =
            "Start a new session for each task, since every request pays for all that came before it.";
        let sessions = dearest.iter().map(|session| session.name.clone()).collect();
        Some(Finding { sessions, ..self.finding(Subject::Sessions, usd, &what, evidence, action) })
    }

    /// Only where the logs have a model whose requests cost half as much or less.
    fn model(&self) -> Option<Finding> {
        let each =
            |model: &Part| Some(model.usd?.dollars() / model.requests as f64).filter(|it| it.is_finite());
        let (dearest, others) = self.models.split_first()?;
        let dear = each(dearest)?;
        let (cheaper, cheap) =
            others.iter().find_map(|it| Some((it, each(it).filter(|usd| *usd <= dear / 2.0)?)))?;
        let evidence = format!(
            "Its {} cost {} each. Those to {} cost {} each, but may have been easier.",
            count(dearest.requests as usize, "request"),
            Usd::from(dear),
            name(bare_model(&cheaper.name)),
            Usd::from(cheap)
        );
        let action = "See whether a cheaper model delivers as much. Make a suite of your repo, add a config with \
                      that `model`, and run it with `flow-bench matrix --suite suite`.";
        let what = format!("The model {} cost", name(bare_model(&dearest.name)));
        Some(Finding {
            command: Some(INIT),
            ..self.finding(Subject::Model, dearest.usd?, &what, evidence, action)
        })
    }

    /// A person's next prompt may be about anything, so only the work up to it is surely the skill's.
    fn skill(&self) -> Option<Finding> {
        let (skill, &(requests, usd)) = self.first_turns.iter().max_by_key(|(_, (_, usd))| *usd)?;
        let mut evidence = format!(
            "That is {}, from each time that it loaded until your next prompt.",
            count(requests, "request")
        );
        let stage = self.stages.stages.iter().find(|stage| stage.name == *skill)?;
        if let Some(later) =
            stage.usage.usd.map(|all| all - usd).filter(|later| self.share(*later) >= LEAST_SHARE)
        {
            evidence += &format!(" Its stage has {later} more from later prompts, which may be other work.");
        }
        let action = "The logs do not show what the work would have cost without it. If it is from a pack, `try` \
                      runs your tasks with and without that pack, and `trim` finds what the pack can drop.";
        let what = format!("Work under the skill {} cost", name(skill));
        Some(Finding { command: Some(TRIM), ..self.finding(Subject::Skill, usd, &what, evidence, action) })
    }

    fn tool(&self) -> Option<Finding> {
        let dearest = self.item(|item| item.kind == ItemKind::Tool)?;
        let evidence = format!(
            "They came to {}, and {} of the sum went on carrying them in later requests.",
            tokens(dearest.tokens),
            dearest.reread_usd?
        );
        let action = "Have the agent ask for less at a time, such as a range of lines or the end of a log.";
        let what = format!("Results of the tool {} cost about", name(&dearest.name));
        Some(self.finding(Subject::ToolResults, dearest.usd?, &what, evidence, action))
    }
}

fn name(text: &str) -> String {
    clip(text, LONGEST_NAME)
}

fn tokens(number: u64) -> String {
    match number {
        1_000_000.. => format!("{:.1} million tokens", number as f64 / 1e6),
        10_000.. => format!("{:.0},000 tokens", number as f64 / 1e3),
        _ => count(number as usize, "token"),
    }
}
