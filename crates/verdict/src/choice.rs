//! Which config to choose.

use flow_bench_protocol::stored::batch::WorthRule;

use crate::comparison::{Verdict, Withheld};
use crate::contest::{Contest, Referee};
use crate::metric::Metric;
use crate::stats::{SMALLEST_RATIO, SMALLEST_SHARE_OF_CEILING};
use crate::worth::{Demand, WorthAnswer};

/// Configs are named by their places in the dataset.
#[derive(Clone, Debug)]
pub enum Choice {
    NothingCompared(Lack),
    Settled {
        config: usize,
        ground: Ground,
        /// The chosen config against the baseline. `None` where the baseline stays.
        contest: Option<Box<Contest>>,
        /// The dearer configs that beat the baseline too, each against the cheaper one that it did not beat.
        passed_over: Vec<Contest>,
    },
    /// The most promising of the configs that may yet beat the baseline, against it.
    Open(Box<Contest>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    NoScoredRun,
    Rehearsal,
    OneConfig,
    NoBaseline,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ground {
    WorthIt,
    /// The baseline stays, by the rule.
    NoneIsWorthIt,
    BetterAndCheaper,
    /// With no rule to say whether the gain is worth its price.
    Better,
    /// And a loss that matters is ruled out.
    Cheaper,
    /// The baseline stays, with no rule: a gain that matters is ruled out.
    NoneIsBetter,
}

/// How one config stands against the baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    Wins(Ground),
    Loses,
    Open,
}

impl Standing {
    pub(crate) fn of(contest: &Contest) -> Self {
        if let Some(worth) = &contest.worth {
            return match worth.answer() {
                WorthAnswer::Yes => Self::Wins(Ground::WorthIt),
                WorthAnswer::No => Self::Loses,
                WorthAnswer::CannotTell => Self::Open,
            };
        }
        let is_cheaper = contest.is_cheaper();
        let score = contest.comparison(Metric::Score).map(|score| score.leading());
        let [low, high] = score.and_then(|score| score.bounds).unwrap_or([-1.0, 1.0]);
        match contest.verdict(Metric::Score) {
            Ok(Verdict::Better) if is_cheaper => Self::Wins(Ground::BetterAndCheaper),
            Ok(Verdict::Better) => Self::Wins(Ground::Better),
            Ok(Verdict::Worse) => Self::Loses,
            Ok(Verdict::CannotTell) if is_cheaper && low > -SMALLEST_SHARE_OF_CEILING => {
                Self::Wins(Ground::Cheaper)
            }
            // A saving that more runs may bear out is no reason to stay with the dearer config.
            Ok(Verdict::CannotTell) if is_cheaper || contest.may_be_cheaper() => Self::Open,
            Ok(Verdict::CannotTell) if high < SMALLEST_SHARE_OF_CEILING || contest.is_against_perfect() => {
                Self::Loses
            }
            Ok(Verdict::CannotTell) | Err(_) => Self::Open,
        }
    }
}

impl Contest {
    /// By the claim that leads.
    pub fn verdict(&self, metric: Metric) -> Result<Verdict, Withheld> {
        self.comparison(metric).map_or(Err(Withheld::NoData), |comparison| comparison.leading().verdict)
    }

    /// Why the config beats the one that it is compared with, if it does.
    pub fn ground(&self) -> Option<Ground> {
        match Standing::of(self) {
            Standing::Wins(ground) => Some(ground),
            Standing::Loses | Standing::Open => None,
        }
    }

    pub fn is_open(&self) -> bool {
        Standing::of(self) == Standing::Open
    }

    fn may_be_cheaper(&self) -> bool {
        self.bill().is_some_and(|bill| bill * SMALLEST_RATIO < 1.0)
    }

    pub fn is_cheaper(&self) -> bool {
        self.verdict(Metric::Usd) == Ok(Verdict::Better)
    }
}

impl Choice {
    /// `contests` has each config against the baseline, or against its parent.
    pub(crate) fn of(referee: &Referee<'_>, contests: &[&Contest]) -> Self {
        if let Some(lack) = lack(referee) {
            return Self::NothingCompared(lack);
        }
        let rule = referee.data.batch.worth;
        let entrants = entrants(referee, contests);
        let mut by_cost: Vec<_> = entrants.iter().collect();
        let cost = |contest: &Contest| contest.bill().unwrap_or(f64::INFINITY);
        by_cost.sort_by(|ours, theirs| cost(ours).total_cmp(&cost(theirs)));

        let mut chosen: Option<(&Contest, Ground)> = None;
        let mut passed_over = Vec::new();
        // The cheaper configs that look good enough, and are not yet shown to be.
        let mut likely: Vec<&Contest> = Vec::new();
        for &contest in &by_cost {
            let ground = match Standing::of(contest) {
                Standing::Wins(ground) => ground,
                Standing::Open if looks_worth_it(contest, rule) => {
                    likely.push(contest);
                    continue;
                }
                Standing::Open | Standing::Loses => continue,
            };
            let cheaper =
                chosen.iter().map(|(chosen, _)| chosen.config).chain(likely.iter().map(|rival| rival.config));
            let mut duels =
                cheaper.map(|rival| referee.contest(contest.config, rival, rule.map(for_paying_more)));
            match duels.find(|duel| !earns_its_price(duel)) {
                Some(duel) => passed_over.push(duel),
                None => chosen = Some((contest, ground)),
            }
        }
        if let Some((contest, ground)) = chosen {
            let config = contest.config;
            return Self::Settled { config, ground, contest: Some(contest.clone().into()), passed_over };
        }

        match most_promising(by_cost, rule) {
            Some(contest) => Self::Open(contest.clone().into()),
            None => {
                let ground = if rule.is_some() { Ground::NoneIsWorthIt } else { Ground::NoneIsBetter };
                Self::Settled { config: 0, ground, contest: None, passed_over }
            }
        }
    }

    /// `None` while it is not settled.
    pub fn config(&self) -> Option<usize> {
        match self {
            Self::Settled { config, .. } => Some(*config),
            Self::NothingCompared(_) | Self::Open(_) => None,
        }
    }
}

/// Of the contests that are open.
pub(crate) fn most_promising<'a>(
    contests: impl IntoIterator<Item = &'a Contest>,
    rule: Option<WorthRule>,
) -> Option<&'a Contest> {
    let gain = |contest: &Contest| contest.gain().unwrap_or(f64::MIN);
    let rank =
        |contest: &Contest| (!contest.is_untested(), looks_worth_it(contest, rule) || contest.is_cheaper());
    let open = contests.into_iter().filter(|contest| contest.is_open());
    open.min_by(|ours, theirs| rank(theirs).cmp(&rank(ours)).then(gain(theirs).total_cmp(&gain(ours))))
}

/// The contests with the baseline. A fork of a config that beats the baseline takes that one's place if it beats
/// both, and else stays out: sharing a good parent's responses earns it nothing.
fn entrants(referee: &Referee<'_>, contests: &[&Contest]) -> Vec<Contest> {
    let against_baseline = |config| referee.contest(config, 0, referee.data.batch.worth);
    let wins = |contest: &Contest| contest.ground().is_some();
    let mut entrants = Vec::new();
    let mut replaced = Vec::new();
    for &contest in contests {
        if contest.against == 0 {
            entrants.push(contest.clone());
        } else if !contest.is_untested() {
            let entrant = against_baseline(contest.config);
            if !wins(&against_baseline(contest.against)) {
                entrants.push(entrant);
            } else if wins(contest) && wins(&entrant) {
                replaced.push(contest.against);
                entrants.push(entrant);
            }
        }
    }
    entrants.retain(|entrant| !replaced.contains(&entrant.config));
    entrants
}

fn lack(referee: &Referee<'_>) -> Option<Lack> {
    let data = referee.data;
    if !data.runs.iter().any(|run| run.is_scored()) {
        Some(Lack::NoScoredRun)
    } else if data.is_rehearsal() {
        Some(Lack::Rehearsal)
    } else if data.configs.len() == 1 {
        Some(Lack::OneConfig)
    } else if !data.has_baseline() {
        Some(Lack::NoBaseline)
    } else {
        None
    }
}

/// Whether what was seen is inside the rule, however unsure that is.
fn looks_worth_it(contest: &Contest, rule: Option<WorthRule>) -> bool {
    let Some(rule) = rule.filter(|_| !contest.is_untested()) else { return false };
    let is_within = |max_cost: f64| contest.bill().is_some_and(|bill| bill <= max_cost);
    let measure = contest.worth.and_then(|worth| worth.measure?.1);
    Demand::of_measure(rule).is_none_or(|demand| measure.is_some_and(|found| demand.is_met_by(found.value)))
        && contest.gain().is_some_and(|gain| Demand::of_score(rule).is_met_by(gain))
        && rule.max_cost.is_none_or(is_within)
}

/// A rule may tolerate a loss, but nobody pays more for one.
fn for_paying_more(rule: WorthRule) -> WorthRule {
    WorthRule { min_gain: rule.min_gain.max(0.0), ..rule }
}

fn earns_its_price(duel: &Contest) -> bool {
    match &duel.worth {
        Some(worth) => worth.answer() == WorthAnswer::Yes,
        None => duel.verdict(Metric::Score) == Ok(Verdict::Better),
    }
}
