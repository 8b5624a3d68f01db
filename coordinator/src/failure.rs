//! How a command ends when it does not end well.

use std::fmt::Display;
use std::path::Path;

use flow_bench_report::ReportError;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// The values are the exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    CheckFailed = 1,
    BadInput = 2,
    Incomplete = 3,
    Interrupted = 130,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: Kind,
    pub message: String,
    /// What to do about it.
    pub hints: Vec<String>,
}

impl Failure {
    pub fn check(message: impl Display) -> Self {
        Self::new(Kind::CheckFailed, message)
    }

    pub fn input(message: impl Display) -> Self {
        Self::new(Kind::BadInput, message)
    }

    pub fn incomplete(message: impl Display) -> Self {
        Self::new(Kind::Incomplete, message)
    }

    pub fn interrupted() -> Self {
        Self::new(Kind::Interrupted, "interrupted")
    }

    /// Something is wrong with a file that the user supplied.
    pub fn at(path: &Path, problem: impl Display) -> Self {
        Self::input(format!("{}: {problem}", path.display()))
    }

    /// `name` is not among `known`.
    pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self::input(format!("there is no {what} named `{name}`")).hint(suggest(name, known))
    }

    pub fn hint(mut self, hint: impl Display) -> Self {
        self.hints.push(hint.to_string());
        self
    }

    fn new(kind: Kind, message: impl Display) -> Self {
        // `{:#}` makes an error chain show its causes.
        Self { kind, message: format!("{message:#}"), hints: Vec::new() }
    }
}

impl From<flow_bench_store::StoreError> for Failure {
    fn from(error: flow_bench_store::StoreError) -> Self {
        Self::input(error)
    }
}

impl From<ReportError> for Failure {
    fn from(error: ReportError) -> Self {
        match error {
            ReportError::UnknownBaseline { name, known } => {
                Self::unknown("config", &name, known.iter().map(String::as_str))
            }
            error => Self::input(error),
        }
    }
}

/// The nearest of `known`, or else all of them.
pub fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let distance = |other: &str| strsim::damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase());
    match known.iter().min_by_key(|other| distance(other)) {
        None => "there are none".into(),
        Some(near) if distance(near) <= name.len().div_ceil(4) => format!("did you mean `{near}`?"),
        Some(_) => format!("choose from {}", known.join(", ")),
    }
}
