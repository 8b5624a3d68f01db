"""Prints the expected values of src/stats/tests.rs. Needs SciPy and statsmodels.

Where a library has the interval, this calls it. Otherwise it follows the comments in src/stats/, working on raw
weighted observations where the Rust code works on summaries.
"""

import numpy as np
from scipy import optimize, stats
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint
from statsmodels.stats.weightstats import DescrStatsW


def z_of(alpha):
    return stats.norm.isf(alpha / 2)


def adjusted(tasks, low, high, imagined):
    """The mean over tasks and its variance, with imagined runs at both ends."""
    centres, variances = [], []
    for runs in map(np.array, tasks):
        stretched = runs.mean() + (runs - runs.mean()) * np.sqrt(len(runs) / (len(runs) - 1))
        weights = [1] * len(runs) + [imagined / len(tasks)] * 2
        described = DescrStatsW([*stretched, low, high], weights)
        centres.append(described.mean)
        variances.append(described.var / described.sum_weights)
    return np.mean(centres), np.sum(variances) / len(tasks) ** 2


def normal_interval(centre, variance, alpha):
    return stats.norm.interval(1 - alpha, centre, np.sqrt(variance))


def correction(runs):
    runs += z_of(0.05) ** 2
    return runs / (runs - 1)


def score(tasks):
    centre, variance = adjusted(tasks, 0, 5, z_of(0.05) ** 2 / 2)
    return np.clip(normal_interval(centre, variance * correction(sum(map(len, tasks))), 0.05), 0, 5)


def agresti_coull(passed, runs):
    """The library's interval, widened by the correction about the centre that it shares with Wilson's."""
    ends = np.array(proportion_confint(passed, runs, method="agresti_coull"))
    centre = np.mean(proportion_confint(passed, runs, method="wilson"))
    return np.clip(centre + (ends - centre) * np.sqrt(correction(runs)), 0, 1)


def difference(ours, theirs, alpha):
    (a, va), (b, vb) = (adjusted([runs], 0, 5, z_of(alpha) ** 2 / 4) for runs in (ours, theirs))
    return normal_interval(a - b, va + vb, alpha)


def log_parts(tasks):
    """Each task's share of the variance of the log mean, and its degrees of freedom."""
    for runs in tasks:
        freedom = len(runs) - 1
        spread = max(stats.variation(runs, ddof=1) ** 2, 0.15**2 / freedom)
        share = np.mean(runs) / sum(map(np.mean, tasks))
        yield share**2 * (spread / len(runs) + spread**2 / (2 * freedom)), freedom


def log_interval(centre, parts, alpha):
    variances, freedoms = np.array(list(parts)).T
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()
    return np.exp(stats.t.interval(1 - alpha, freedom, np.log(centre), np.sqrt(variances.sum())))


def amount(tasks):
    return log_interval(np.mean([np.mean(runs) for runs in tasks]), log_parts(tasks), 0.05)


def ratio(ours, theirs, alpha):
    return log_interval(np.mean(ours) / np.mean(theirs), [*log_parts([ours]), *log_parts([theirs])], alpha)


def paired_ratio(ours, theirs):
    freedom = len(ours) - 1
    spread = max(np.log(ours / theirs).var(ddof=1), 2 * 0.15**2 / freedom)
    logs, shares = np.log(ours / theirs), (ours / ours.sum() + theirs / theirs.sum()) / 2
    kish = spread * (shares**2).sum()
    white = ((shares * (logs - logs.mean())) ** 2).sum() * len(ours) / freedom
    return log_interval(ours.sum() / theirs.sum(), [(max(kish, white), freedom)], 0.05)


def wilson_at_t(won, tasks):
    """The library's interval, at the level whose z is the t of so many tasks."""
    return proportion_confint(won, tasks, 2 * stats.norm.sf(stats.t.isf(0.025, tasks - 1)), method="wilson")


def bounds(fractions, alpha):
    """Lan-DeMets bounds of the Pocock type, from the joint normal distribution of all the looks."""
    fractions = np.array(fractions)
    correlation = np.sqrt(np.minimum.outer(fractions, fractions) / np.maximum.outer(fractions, fractions))
    found = []
    for looks, spent in enumerate(alpha * np.log1p((np.e - 1) * fractions), 1):

        def excess(bound, looks=looks, spent=spent):
            limits = np.array([*found, bound])
            joint = stats.multivariate_normal(cov=correlation[:looks, :looks], abseps=1e-6, releps=1e-6, seed=1)
            return 1 - joint.cdf(limits, lower_limit=-limits) - spent

        found.append(optimize.brentq(excess, 1.5, 4, xtol=1e-6))
    return found


SCORES = np.array([[0.9, 0.2, 1, 0.6, 1, 0], [0.1, 0.8, 0, 0.5, 0.2, 0.6]])
COSTS = np.array([[2.0, 31, 0.9, 7, 4.4], [1.0, 12, 0.8, 5, 1.5]])
OURS, THEIRS = np.array([2, 5, 3]), np.array([1, 3, 2])
ALPHA_TWO = 2 * stats.norm.sf(2)
EXPECTED = {
    "z": [z_of(0.05), z_of(0.05 / 6)],
    "t": [stats.t.isf(0.025, 2), stats.t.isf(0.025 / 9, 3.4)],
    "t_far": [stats.t.isf(0.0005, 1), stats.t.isf(0.025, 9000)],
    "coull_all": 5 * agresti_coull(3, 3),
    "coull_none": agresti_coull(0, 10),
    "caffo": confint_proportions_2indep(6, 6, 4, 4, method="agresti-caffo", alpha=ALPHA_TWO),
    "score": score([[2, 4, 5]]),
    "score_tasks": score([[2, 4, 5], [0, 1]]),
    "difference": difference([4, 5, 5, 3], [1, 2, 0], 0.05 / 3),
    "amount": amount([[1, 1.3, 2.1]]),
    "amount_tasks": amount([[1, 1.3, 2.1], [9, 12]]),
    "ratio": ratio([4, 5.5, 4.4, 6], [1, 1.3, 2.1], 0.05 / 3),
    "across_scores": stats.ttest_rel(*SCORES).confidence_interval(),
    "across_costs": np.exp(stats.ttest_rel(*np.log(COSTS)).confidence_interval(1 - 0.05 / 3)),
    "none_lost": wilson_at_t(0, 12),
    "one_lost": wilson_at_t(1, 36),
    "wilson": proportion_confint(27, 30, method="wilson"),
    "four_looks": bounds([0.25, 0.5, 0.75, 1], 0.05),
    "uneven_looks": bounds([4 / 7, 6 / 7, 1], 0.05 / 3),
    "paired_ratio": paired_ratio(OURS, THEIRS),
    "paired_outlier": paired_ratio(np.array([2, 50, 3]), THEIRS),
}

print(f"alpha_two {ALPHA_TWO:.10f}")
for name, values in EXPECTED.items():
    print(name, "[" + ", ".join(f"{value:.7f}" for value in values) + "]")
