//! The arguments of `try`.

use clap::{Args, value_parser};

use super::MatrixArgs;
use super::init::MiningArgs;

#[derive(Args)]
#[command(
    mut_arg("repo", |arg| arg.help("The repo whose history gives the tasks; it is only read [default: the current folder's, unless the pack has evals]")),
    mut_arg("suite", |arg| arg.help("Take the tasks of this bundled suite: flow or flow-wide")),
    mut_arg("budget_usd", |arg| arg.help("The most that the drafts, the audits and the runs may spend together [default: 50]")),
    mut_arg("until_decided", |arg| arg.hide(true)),
    mut_arg("lock", |arg| arg.hide(true)),
    mut_arg("from", |arg| arg.hide(true)),
    mut_arg("pack", |arg| arg.hide(true)),
    mut_arg("stand_ins", |arg| arg.hide(true)),
    mut_arg("detect", |arg| arg.hide(true))
)]
pub struct TryArgs {
    /// The pack: a folder, a git URL, OWNER/NAME on GitHub, PLUGIN@OWNER/MARKETPLACE, or its README's install line
    #[arg(value_name = "PACK")]
    pub source: String,

    /// How many tasks [default: one for every four dollars of the budget, from 4 to 40]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1000))]
    pub tasks: Option<u32>,

    /// A prompt of the pack's config, such as "/plan {task}"; may be repeated [default: {task}]
    #[arg(long, value_name = "TEXT")]
    pub step: Vec<String>,

    #[command(flatten)]
    pub mining: MiningArgs,

    #[command(flatten)]
    pub matrix: MatrixArgs,
}
