//! What full marks are in a column of scores: 1 or 100. One cell cannot say, so the whole column decides.

use std::collections::HashMap;

/// Scores that reach no higher than this may as well be ratings out of 5 or 10.
const HIGHEST_RATING: f64 = 10.0;
/// A column of percentages has few scores below one percent. More than this share are fractions.
const MOST_BELOW_ONE: f64 = 0.1;

/// A score that is a plain number, with no percent sign.
pub struct Plain<'a> {
    pub config: &'a str,
    pub value: f64,
}

/// The index of a score that cannot be read without a guess, and the end of a sentence about it.
pub type Doubt = (usize, &'static str);

pub fn full_marks(scores: &[Plain<'_>]) -> Result<f64, Doubt> {
    let Some(first_above_one) = scores.iter().position(|score| score.value > 1.0) else { return Ok(1.0) };
    if scores.iter().all(|score| score.value <= HIGHEST_RATING) {
        return Err((
            first_above_one,
            "is out of range for a score from 0 to 1, and the scores are too low to be sure percentages",
        ));
    }
    let mut lead_of_high_scores = HashMap::<_, i64>::new();
    let (mut above_zero, mut below_one) = (0.0, 0.0);
    for score in scores.iter().filter(|score| score.value > 0.0) {
        *lead_of_high_scores.entry(score.config).or_default() += if score.value > 1.0 { 1 } else { -1 };
        above_zero += 1.0;
        below_one += f64::from(score.value < 1.0);
    }
    // Reading one config's fractions as percentages would make it lose.
    if below_one > above_zero * MOST_BELOW_ONE || lead_of_high_scores.values().any(|lead| *lead < 0) {
        return Err((first_above_one, "is out of range beside the scores that run from 0 to 1"));
    }
    Ok(100.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(bare: &[f64], pack: &[f64]) -> Result<f64, usize> {
        let scores =
            |config, values: &[f64]| values.iter().map(|&value| Plain { config, value }).collect::<Vec<_>>();
        let all: Vec<_> = scores("bare", bare).into_iter().chain(scores("pack", pack)).collect();
        full_marks(&all).map_err(|(index, _)| index)
    }

    #[test]
    fn the_whole_column_decides_and_a_doubt_names_the_first_score_above_one() {
        assert_eq!(of(&[0.0, 1.0], &[0.5, 1.0]), Ok(1.0));
        assert_eq!(of(&[0.0, 0.0], &[100.0, 0.0]), Ok(100.0));
        assert_eq!(of(&[1.0, 35.0], &[7.0, 90.0]), Ok(100.0));
        assert_eq!(of(&[0.5, 20.0, 30.0, 40.0, 50.0, 60.0], &[70.0; 5]), Ok(100.0));
        assert_eq!(of(&[1.0, 3.0], &[4.0, 5.0]), Err(1));
        assert_eq!(of(&[0.5, 70.0], &[80.0, 90.0]), Err(1));
        assert_eq!(of(&[1.0, 0.0], &[80.0; 20]), Err(2));
    }
}
