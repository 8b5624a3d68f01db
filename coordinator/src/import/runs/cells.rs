//! What a cell's text means. An error is the end of a sentence about the cell.

/// What spreadsheets, R and pandas write for a value that is not there.
const UNKNOWN: [&str; 9] = ["", "-", "na", "n/a", "#n/a", "nan", "null", "none", "unknown"];
const TRUE: [&str; 4] = ["true", "yes", "pass", "passed"];
const FALSE: [&str; 4] = ["false", "no", "fail", "failed"];

const MOST_USD: f64 = 100_000.0;
const MOST_SECONDS: f64 = 1e8;

pub type Parsed<T> = Result<Option<T>, &'static str>;

/// What stands between a number's whole part and its fraction, throughout a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// A comma, if any of a table's numbers has one that cannot be a separator of thousands.
    pub fn of<'a>(mut numbers: impl Iterator<Item = &'a str>) -> Self {
        let shows_comma = |text: &str| {
            let Some((whole, fraction)) = without_unit(text).rsplit_once(',') else { return false };
            let digits = fraction.chars().take_while(char::is_ascii_digit).count();
            !fraction.contains('.') && digits > 0 && (digits != 3 || whole == "0")
        };
        if numbers.any(shows_comma) { Self::Comma } else { Self::Point }
    }

    fn number(self, text: &str) -> Parsed<f64> {
        if is_one_of(text, &UNKNOWN) {
            return Ok(None);
        }
        let (mark, separator) = if self == Self::Comma { (',', '.') } else { ('.', ',') };
        let plain = match without_thousands(text, mark, separator) {
            Some(plain) => plain,
            None if !text.contains(separator) => text.to_owned(),
            None if self == Self::Comma => {
                return Err("has a point, where other numbers have a decimal comma; write them all alike");
            }
            None => {
                return Err("has a comma that could mark thousands or decimals; write it with a point alone");
            }
        };
        match plain.replace(mark, ".").replace('\u{2212}', "-").parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(Some(number)),
            _ => Err("is not a number; correct it, or leave it empty if it is unknown"),
        }
    }

    /// A score that has no percent sign and is no word, so that its scale is the column's.
    pub fn plain_score(self, text: &str) -> Option<f64> {
        self.number(text).ok().flatten()
    }

    pub fn score(self, text: &str, full_marks: f64) -> Parsed<f64> {
        if let Some(passed) = boolean(text) {
            return Ok(Some(passed.into()));
        }
        let score = match text.strip_suffix('%') {
            Some(percent) => self.number(percent.trim_end())?.map(|percent| percent / 100.0),
            None => self.number(text)?.map(|score| score / full_marks),
        };
        within(
            score,
            1.0,
            "is out of range; give scores from 0 to 1 or to 100, or say what full marks are with --out-of",
        )
    }

    pub fn usd(self, text: &str) -> Parsed<f64> {
        let usd = self.number(text.replacen('$', "", 1).trim())?;
        if usd.is_some_and(|usd| usd < 0.0) {
            return Err("is negative; give what the run cost, or leave it empty if that is unknown");
        }
        within(usd, MOST_USD, "is more than the limit of $100,000 a run; give it in dollars")
    }

    pub fn seconds(self, text: &str) -> Parsed<f64> {
        within(
            self.number(text)?,
            MOST_SECONDS,
            "is negative, or longer than three years; give it in seconds",
        )
    }

    pub fn rep(self, text: &str) -> Parsed<u32> {
        match self.number(text) {
            Ok(None) => Ok(None),
            Ok(Some(rep)) if rep.fract() == 0.0 && (0.0..1e9).contains(&rep) => Ok(Some(rep as u32)),
            _ => Err("is not a whole number from 0 up; correct it, or leave it empty"),
        }
    }
}

/// `None` unless the number's digits are surely in groups of three: `1,234` alone may have a decimal comma.
fn without_thousands(text: &str, mark: char, separator: char) -> Option<String> {
    let (whole, fraction) = text.split_at(text.find(mark).unwrap_or(text.len()));
    let groups: Vec<_> = whole.split([separator, ' ', '\u{a0}', '\u{202f}']).collect();
    let (first, rest) = groups.split_first()?;
    let is_grouped = (1..=3).contains(&first.len()) && rest.iter().all(|group| group.len() == 3);
    let is_sure = !fraction.is_empty() || rest.len() > 1 || !whole.contains(separator);
    if is_grouped && is_sure && !fraction.contains(separator) {
        Some(groups.concat() + fraction)
    } else {
        None
    }
}

fn within(value: Option<f64>, most: f64, problem: &'static str) -> Parsed<f64> {
    if value.is_none_or(|value| (0.0..=most).contains(&value)) { Ok(value) } else { Err(problem) }
}

fn without_unit(text: &str) -> &str {
    text.trim_matches(['$', '%', ' ', '\u{a0}'])
}

fn is_one_of(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

fn boolean(text: &str) -> Option<bool> {
    if is_one_of(text, &TRUE) {
        Some(true)
    } else if is_one_of(text, &FALSE) {
        Some(false)
    } else {
        None
    }
}

/// Whether a cell has the value that `--where` asks for, as text or as a number.
pub fn is_same_value(cell: &str, wanted: &str) -> bool {
    let numbers = cell.parse::<f64>().ok().zip(wanted.parse::<f64>().ok());
    cell.eq_ignore_ascii_case(wanted) || numbers.is_some_and(|(cell, wanted)| cell == wanted)
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_comma_is_a_decimal_mark_only_where_it_cannot_mark_thousands() {
        let mark = |numbers: &[&str]| DecimalMark::of(numbers.iter().copied());
        assert_eq!([mark(&["1,234", "2,5"]), mark(&["0,125 $"])], [DecimalMark::Comma; 2]);
        assert_eq!([mark(&["1,234", "7"]), mark(&["1,234.5"])], [DecimalMark::Point; 2]);
        assert_eq!(DecimalMark::Comma.seconds("1,234"), Ok(Some(1.234)));
        assert!(DecimalMark::Point.seconds("1,234").is_err() && DecimalMark::Comma.seconds("1.234").is_err());
    }

    #[test]
    fn thousands_are_read_where_nothing_else_can_be_meant() {
        for text in ["4,321.5", "4 321.5"] {
            assert_eq!(DecimalMark::Point.seconds(text), Ok(Some(4321.5)));
        }
        for text in ["4.321,5", "4\u{a0}321,5"] {
            assert_eq!(DecimalMark::Comma.seconds(text), Ok(Some(4321.5)));
        }
        assert!(["43,21.5", "4.5,321", "4 32"].iter().all(|text| DecimalMark::Point.seconds(text).is_err()));
    }

    #[test]
    fn a_cost_is_read_as_it_was_written_with_either_mark_and_no_text_gives_one_out_of_range() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..1_000 {
            let usd = random.random_range(0.0..500.0);
            assert_eq!(DecimalMark::Point.usd(&format!("${usd}")), Ok(Some(usd)));
            assert_eq!(DecimalMark::Comma.usd(&format!("{usd} $").replace('.', ",")), Ok(Some(usd)));
            let pieces = ["1", "0", "-", ".", ",", "e", "%", "$", "inf", "é", "999"];
            let noise: String = (0..4).map(|_| pieces[random.random_range(0..pieces.len())]).collect();
            let mark = DecimalMark::of([noise.as_str()].into_iter());
            assert!(
                mark.score(&noise, 1.0).ok().flatten().is_none_or(|score| (0.0..=1.0).contains(&score)),
                "{noise}"
            );
            assert!(
                mark.usd(&noise).ok().flatten().is_none_or(|usd| usd.is_finite() && usd >= 0.0),
                "{noise}"
            );
        }
    }
}
