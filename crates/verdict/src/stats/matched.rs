//! Runs that began together, such as a fork's and its parent's. Their noise is that of each pair's gap.

use super::moments::Moments;

/// The deviation of the logarithm of the ratio of two runs that share nothing, each of which varies by 38%.
const DIVERGED_DEVIATION: f64 = 0.54;
/// A pair counts as at most this ratio apart, so that a cost of nothing has a logarithm.
const FURTHEST: f64 = 50.0;
/// As many as Wilson's interval imagines at 95%.
const IMAGINED_PAIRS: f64 = 4.0;

/// By task, the two values of each pair.
#[derive(Clone, Debug)]
pub struct Matched(pub Vec<Vec<[f64; 2]>>);

impl Matched {
    pub fn pairs(&self) -> f64 {
        self.0.iter().map(Vec::len).sum::<usize>() as f64
    }

    /// Each task's differences, raised by its ceiling so that they lie between zero and twice that.
    pub fn differences(&self, ceilings: impl Iterator<Item = f64>) -> Vec<Moments> {
        let of_task = |(pairs, ceiling): (&Vec<[f64; 2]>, f64)| {
            let raised: Vec<_> = pairs.iter().map(|[ours, theirs]| ours - theirs + ceiling).collect();
            Moments::of(&raised, 2.0 * ceiling)
        };
        self.0.iter().zip(ceilings).map(of_task).collect()
    }

    /// By the delta method, each task's share of the bill and the variance that a pair adds to the logarithm of the
    /// ratio. `totals` are each side's sum of its tasks' means.
    pub fn shares(&self, totals: [f64; 2]) -> Vec<Moments> {
        // The tasks share the imagined pairs, but each gets at least one, since a dear task can decide the bill.
        let unseen = self.unseen_divergence() / IMAGINED_PAIRS.min(self.0.len() as f64);
        let of_task = |pairs: &Vec<[f64; 2]>| {
            let shares = || pairs.iter().map(|[ours, theirs]| (ours / totals[0], theirs / totals[1]));
            let gaps = Moments::of(&Vec::from_iter(shares().map(|(ours, theirs)| ours - theirs)), 0.0);
            let mean = shares().map(|(ours, theirs)| ours.midpoint(theirs)).sum::<f64>() / gaps.runs;
            let variance = gaps.variance.map(|seen| seen + mean.powi(2) * unseen / (gaps.runs - 1.0));
            Moments { mean, variance, ..gaps }
        };
        self.0.iter().map(of_task).collect()
    }

    /// A pair that never diverged has equal amounts, which must not read as certainty: the next one may diverge.
    /// So this is added to the squares of the log ratios: [`IMAGINED_PAIRS`] times the share that never diverged,
    /// each as far apart as the mean of the pairs that did and one typical pair.
    pub fn unseen_divergence(&self) -> f64 {
        let is_copy = |[ours, theirs]: &&[f64; 2]| (ours - theirs).abs() <= 1e-6 * theirs.abs();
        let square = |[ours, theirs]: &[f64; 2]| (ours / theirs).ln().abs().min(FURTHEST.ln()).powi(2);
        let squares: Vec<_> = self.0.iter().flatten().filter(|pair| !is_copy(pair)).map(square).collect();
        let diverged = squares.len() as f64;
        let typical = (squares.iter().sum::<f64>() + DIVERGED_DEVIATION.powi(2)) / (diverged + 1.0);
        IMAGINED_PAIRS * (1.0 - diverged / self.pairs()) * typical
    }
}
