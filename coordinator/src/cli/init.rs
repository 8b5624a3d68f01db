//! `init`.

use std::path::{Path, PathBuf};

use flow_bench_base::text::count;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_worker::Login;

use super::args::init::{InitArgs, MiningArgs};
use super::studies::{self, Show};
use super::terminal::{self, quote};
use crate::engine::pool::PoolOptions;
use crate::failure::{Failure, Result};
use crate::study::fair::{self, Audit, MOST_USD_FOR_A_TASK};
use crate::study::mining::{self, MOST_ROUNDS};
use crate::suite::given_pack::{self, GivenPack};
use crate::suite::marks::EDIT_ME;
use crate::suite::new_suite::CONFIGS;
use crate::tasks::candidates::{Search, Wanted};
use crate::tasks::history::{SET_ASIDE, Source, Target};

const LISTED: u32 = 30;

pub async fn run(args: InitArgs) -> Result<()> {
    let folder = args.folder.or(args.out).unwrap_or_else(|| PathBuf::from("suite"));
    let pool = PoolOptions::from(args.work);
    let MiningArgs { min_lines, install } = args.mining;
    let wanted = Wanted { tasks: args.from_history.unwrap_or(LISTED) as usize, min_lines, install };
    let is_mined = args.list || args.from_history.is_some() || !args.from_commit.is_empty();
    if !is_mined && (args.repo.is_some() || min_lines > 0 || wanted.install.is_some()) {
        return Err(Failure::input("--repo, --min-lines and --install are for tasks from a repo's history")
            .hint("add --from-history N, --from-commit REV or --list"));
    }
    let source =
        is_mined.then(|| Source::open(args.repo.as_deref().unwrap_or(Path::new(".")))).transpose()?;
    if let Some(source) = source.as_ref().filter(|_| args.list) {
        return list(source, &wanted);
    }
    given_pack::require_the_task(&args.step)?;
    let pack = args.pack.as_deref().map(GivenPack::find).transpose()?;
    let person = studies::person(Show::Nothing);
    let suite = quote(&folder.to_string_lossy());
    let mut notes = Vec::new();
    if let Some(source) = &source {
        notes = match args.from_history {
            Some(_) => mining::from_history(source, &folder, &wanted, &pool, &*person).await?,
            None => mining::from_commits(source, &folder, &args.from_commit, wanted.install.as_deref())?,
        };
        notes.extend(source.notes());
        if !args.draft {
            notes.push(format!(
                "Each task and brief holds its commit's message, and is marked {EDIT_ME}. Rewrite them in tasks/ and \
                 po/, or pay a model to do it: flow-bench init {suite} --draft"
            ));
        }
        notes.push(r#"To see why a run failed a test, set "keep_hidden_output": true; a batch then quotes the tests."#.into());
    } else if !args.draft && (pack.is_none() || !folder.join(CONFIGS).exists()) {
        Target::starter(&folder)?;
        notes
            .push("Put your repo in upstream/ and your skills in packs/mine/, and edit configs.json.".into());
    }
    if let Some(pack) = pack {
        pack.add_to(&folder, &args.step)?;
        notes.push(format!(
            "The config `{}` has {}, and `worth` is the rule to judge it by.",
            given_pack::CONFIG,
            pack.name
        ));
    }
    if !notes.is_empty() {
        let notes: String = notes.iter().map(|note| format!("- {note}\n")).collect();
        terminal::print(&format!(
            "Wrote a suite to {suite}.\n\n{notes}\nThese cost nothing:\n  flow-bench validate --suite {suite} --offline\n  flow-bench matrix --suite {suite} --rehearse"
        ))?;
    }
    if !args.draft {
        return Ok(());
    }
    let replacements = source.as_ref().filter(|_| args.from_history.is_some()).zip(Some(&wanted));
    let audit = |budget| Audit { suite: &folder, budget, login: Login::Ignore, pool: &pool, person };
    draft(&folder, args.budget_usd, args.yes, audit, replacements).await
}

fn list(source: &Source, wanted: &Wanted) -> Result<()> {
    let listed = Search::new(source, wanted).list()?;
    let mut text = format!(
        "{}, in the order in which they would be tried. None was run.\n\n",
        count(listed.len(), "candidate")
    );
    text += "Commit    Lines  Subject\n";
    for outline in listed {
        text += &format!("{}  {:>5}  {}\n", outline.span.task(), outline.lines, outline.subject);
    }
    terminal::print(&text)
}

/// `replacements` says where to find a task in place of one that cannot be made fair.
async fn draft<'a>(
    folder: &Path,
    budget: Option<Usd>,
    yes: bool,
    audit: impl FnOnce(Usd) -> Audit<'a>,
    replacements: Option<(&Source, &Wanted)>,
) -> Result<()> {
    let suite = fair::load(folder)?;
    let open = fair::open_tasks(&suite).len();
    if suite.tasks.values().all(|task| task.unedited.is_empty()) {
        terminal::print(&format!("No task or brief is marked {EDIT_ME}, so there is nothing to draft."))?;
    }
    if open == 0 {
        return Ok(());
    }
    let spent = fair::spent(folder)?;
    let audit = audit(budget.unwrap_or(spent + (MOST_USD_FOR_A_TASK * open as f64).into()));
    let plan = format!(
        "A model drafts and audits {}. That can cost at most {}, plus the requests under way when that is reached.",
        count(open, "task"),
        (audit.budget - spent).max(Usd::ZERO)
    );
    if yes {
        terminal::tell(&plan)
    } else {
        audit.person.agree(&plan, true).await?
    }

    let go_on = "the same command goes on; raise --budget-usd if that is spent";
    let mut round = 1;
    let audited = loop {
        let audited = audit.run().await;
        match (replacements, &audited) {
            (Some((source, wanted)), Ok(audited)) if !audited.set_aside.is_empty() && round < MOST_ROUNDS => {
                mining::from_history(source, folder, wanted, audit.pool, &*audit.person).await?;
                round += 1;
            }
            _ => break audited,
        }
    };
    terminal::print(&format!(
        "All drafts and audits have cost {}. Read the texts before you spend.",
        fair::spent(folder)?
    ))?;
    let audited = audited.map_err(|failure| failure.hint(go_on))?;
    if !audited.set_aside.is_empty() {
        terminal::print(&format!("{SET_ASIDE}/ has the tasks that could not be made fair."))?;
    }
    let open = [audited.undrafted, audited.unaudited].concat();
    if open.is_empty() {
        return Ok(());
    }
    Err(Failure::incomplete(format!("the model gave no usable draft or ruling for {}", open.join(", ")))
        .hint("the same command asks again; its replies are in the suite's drafts/ and audit/"))
}
