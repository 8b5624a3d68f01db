//! How numbers and names are written, the same in every output.

use flow_bench_base::text::{clip, printable};

pub const UNKNOWN: &str = "unknown";
const LONGEST_NAME: usize = 160;

/// Cents from one dollar up, and three significant digits below, as far as four places go.
pub fn dollars(amount: f64) -> String {
    match amount {
        0.0 => "$0.00".into(),
        999.995.. => format!("${}", whole(amount)),
        0.9995.. => format!("${amount:.2}"),
        0.09995.. => format!("${amount:.3}"),
        0.00005.. => format!("${amount:.4}"),
        _ => "<$0.0001".into(),
    }
}

/// For a forecast, whose cents would claim too much: two significant digits from ten dollars up.
pub fn rough_dollars(amount: f64) -> String {
    if amount < 10.0 {
        return dollars(amount);
    }
    let unit = 10_f64.powf(amount.log10().floor() - 1.0);
    format!("${}", whole((amount / unit).round() * unit))
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        7_200.0.. => format!("{:.1} h", seconds / 3_600.0),
        90.0.. => format!("{:.1} min", seconds / 60.0),
        9.95.. => format!("{seconds:.0} s"),
        0.995.. => format!("{seconds:.1} s"),
        _ => format!("{:.2} s", seconds.abs()),
    }
}

pub fn tokens(count: f64) -> String {
    match count {
        999_500.0.. => format!("{:.2}M", count / 1e6),
        99_950.0.. => format!("{:.0}k", count / 1e3),
        9_999.5.. => format!("{:.1}k", count / 1e3),
        _ => whole(count),
    }
}

/// With a comma between thousands.
pub fn whole(number: f64) -> String {
    let digits = format!("{:.0}", number.abs());
    let mut text = String::from(if number <= -0.5 { "-" } else { "" });
    for (place, digit) in digits.chars().enumerate() {
        if place > 0 && (digits.len() - place) % 3 == 0 {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// Up to two places, and fewer as the number grows. Zeros stay when they are rounded: 4.999 is not `5`.
pub fn number(value: f64) -> String {
    if value.abs() >= 100.0 {
        return whole(value);
    }
    let text = format!("{:.places$}", value.abs(), places = if value.abs() >= 10.0 { 1 } else { 2 });
    let rounded = text.parse::<f64>().unwrap_or_default();
    let is_exact = (rounded - value.abs()).abs() < 1e-9;
    let text = if is_exact { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
    format!("{}{text}", if value < 0.0 && rounded > 0.0 { "-" } else { "" })
}

pub fn signed(value: f64) -> String {
    format!("{}{}", if value >= 0.005 { "+" } else { "" }, number(value))
}

pub fn ratio(value: f64) -> String {
    match value {
        9.995.. => format!("{}×", number(value)),
        0.005.. => format!("{value:.2}×"),
        _ => "<0.01×".into(),
    }
}

/// A difference of two shares, in percentage points.
pub fn points(difference: f64) -> String {
    match (difference * 1000.0).round() / 10.0 {
        0.0 => "0.0".into(),
        points => format!("{points:+.1}"),
    }
}

/// Never 0% or 100% unless that is exact. Halves go up, as they do in superpowers-bench's tables.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if percent > 1e-9 && percent <= 0.5 => "<1%".into(),
        percent if (99.5..100.0 - 1e-9).contains(&percent) => ">99%".into(),
        percent => format!("{}%", percent.round()),
    }
}

/// Whether an interval of the share saved is worth showing. Two runs can allow a loss of thousands of percent.
pub fn is_a_telling_saving([low, _]: &[f64; 2]) -> bool {
    *low > -10.0
}

pub fn range([low, high]: [f64; 2], write: impl Fn(f64) -> String) -> String {
    format!("{} to {}", write(low), write(high))
}

/// `a`, `a and b`, `a, b and c`; beyond `most`, `a, b and 7 more`.
pub fn list<S: AsRef<str>>(items: &[S], most: usize) -> String {
    let mut shown: Vec<_> = items.iter().take(most).map(|item| item.as_ref().to_owned()).collect();
    if items.len() > most {
        shown.push(format!("{} more", whole((items.len() - most) as f64)));
    }
    match shown.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => shown.concat(),
    }
}

/// For a clause of our own that begins a sentence.
pub fn capitalised(clause: &str) -> String {
    let mut chars = clause.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

/// Untrusted text on one line, without escapes or characters that XML forbids.
pub fn one_line(text: &str) -> String {
    // A large batch's pages have millions of plain cells.
    if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return text.into();
    }
    printable(&text.replace("\r\n", "\n"))
        .replace(['\n', '\t', '\u{2028}', '\u{2029}'], " ")
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// An untrusted name, short enough to stand in a sentence.
pub fn name(text: &str) -> String {
    one_line(&without_middle(text, LONGEST_NAME))
}

/// Names of about `most` characters at most, which still differ wherever the whole ones do.
pub fn short_names<S: AsRef<str>>(names: &[S], most: usize) -> Vec<String> {
    let whole: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    let mut short: Vec<String> = whole.iter().map(|name| without_middle(name, most)).collect();
    let twins = |short: &[String], place: usize| -> Vec<&str> {
        let others =
            (0..whole.len()).filter(|&other| short[other] == short[place] && whole[other] != whole[place]);
        others.map(|other| whole[other]).collect()
    };
    let first_try = short.clone();
    for (place, name) in whole.iter().enumerate() {
        let shared =
            |twin: &str| name.chars().zip(twin.chars()).take_while(|(ours, theirs)| ours == theirs).count();
        if let Some(shared) = twins(&first_try, place).into_iter().map(shared).max() {
            // From the start of the word in which they part, unless that is too far back.
            let before: Vec<char> = name.chars().take(shared).collect();
            let of_the_word = before.iter().rev().take_while(|c| c.is_alphanumeric()).count().min(most / 2);
            let rest: String = name.chars().skip(shared - of_the_word).collect();
            short[place] = format!("…{}", clip(&rest, most.saturating_sub(2)));
        }
    }
    let second_try = short.clone();
    for place in (0..whole.len()).filter(|&place| !twins(&second_try, place).is_empty()) {
        short[place] += &format!(" #{}", place + 1);
    }
    short
}

/// Names tend to differ at one end or the other.
fn without_middle(text: &str, most: usize) -> String {
    let length = text.chars().count();
    if length <= most {
        return text.into();
    }
    let start: String = text.chars().take(most / 2).collect();
    let end: String = text.chars().skip(length - most.saturating_sub(1) / 2).collect();
    format!("{start}…{end}")
}

/// A path that leads out of the current folder becomes its last name, since a report may be published. A remote
/// address stays as it is.
pub fn without_folders(source: &str) -> String {
    let is_file_url = source.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("file:"));
    let leads_out =
        is_file_url || source.starts_with(['/', '~']) || source.split('/').any(|part| part == "..");
    if !leads_out {
        return source.into();
    }
    source.rsplit('/').find(|part| !matches!(*part, "" | "." | "..")).unwrap_or(".").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_cost_is_never_written_as_nothing() {
        let written = [0.0, 0.00001, 0.0042, 0.4213, 0.9996, 12.345_6, 1234.5678].map(dollars);
        assert_eq!(written, ["$0.00", "<$0.0001", "$0.0042", "$0.421", "$1.00", "$12.35", "$1,235"]);
    }

    #[test]
    fn rounding_carries_into_the_next_unit() {
        assert_eq!([9_999.0, 9_999.6, 99_960.0, 999_600.0].map(tokens), ["9,999", "10.0k", "100k", "1.00M"]);
        assert_eq!([0.5, 9.96, 90.0, 7_200.0].map(duration), ["0.50 s", "10 s", "1.5 min", "2.0 h"]);
    }

    #[test]
    fn zero_has_no_sign_and_whole_numbers_keep_their_zeros() {
        assert_eq!(
            [-0.001, 0.001, 0.5, -2.0, 10.0, 99.99].map(signed),
            ["0.00", "0.00", "+0.5", "-2", "+10", "+100.0"]
        );
    }

    #[test]
    fn nearly_all_is_not_all() {
        assert_eq!([4.999, 5.0, 0.0].map(number), ["5.00", "5", "0"]);
        assert_eq!([0.0, 0.001, 0.125, 0.999, 1.0].map(percent), ["0%", "<1%", "13%", ">99%", "100%"]);
    }

    #[test]
    fn shortened_names_keep_what_tells_them_apart() {
        let names = [
            "bare",
            "a-long-name-of-sonnet",
            "the-pack-with-inline-review-on",
            "the-pack-with-second-review-on",
        ];
        assert_eq!(short_names(&names, 13), ["bare", "a-long…sonnet", "…inline-revi…", "…second-revi…"]);
    }

    #[test]
    fn no_two_names_become_alike() {
        let names: Vec<String> =
            (0..64).map(|n| format!("pack-{n:06b}-review").replace('0', "same-")).collect();
        for most in 1..30 {
            let distinct: std::collections::BTreeSet<_> = short_names(&names, most).into_iter().collect();
            assert_eq!(distinct.len(), names.len(), "{most}");
        }
    }

    #[test]
    fn a_long_list_says_how_much_it_leaves_out() {
        assert_eq!(list(&["a"], 2), "a");
        assert_eq!(list(&["a", "b"], 2), "a and b");
        assert_eq!(list(&["a", "b", "c", "d"], 2), "a, b and 2 more");
    }
}
