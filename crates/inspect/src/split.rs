//! The bill by session, project, day and model.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use flow_bench_agents::cli::log::{Head, Millis};
use flow_bench_protocol::stored::inspection::{By, Part};
use flow_bench_protocol::stored::usage::{Usage, Usd};
use indexmap::IndexMap;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

const UNKNOWN: &str = "unknown";

/// What is added goes to the session that began last, and to the day of the last time that is known.
#[derive(Default)]
pub struct Splits {
    zone: Option<TimeZone>,
    sessions: Vec<(String, Part)>,
    days: BTreeMap<Option<Date>, Part>,
    models: IndexMap<String, Part>,
    day: Option<Date>,
}

impl Splits {
    pub fn new(zone: TimeZone) -> Self {
        Self { zone: Some(zone), ..Self::default() }
    }

    pub fn begin_session(&mut self, head: &Head, name: String, began: Option<Millis>) {
        let project = head.project.clone().unwrap_or(UNKNOWN.into());
        self.sessions.push((project, Part { name, ..Part::default() }));
        self.day = None;
        self.move_to(began);
    }

    pub fn move_to(&mut self, at: Option<Millis>) {
        let at = at.and_then(|at| Timestamp::from_millisecond(at).ok());
        self.day = at.zip(self.zone.as_ref()).map(|(at, zone)| zone.to_datetime(at).date()).or(self.day);
    }

    pub fn add_usage(&mut self, usage: Usage) {
        self.add(&Part::of(usage));
    }

    pub fn add_model(&mut self, model: &str, usage: Usage) {
        self.model(model).add(&Part::of(usage));
    }

    pub fn add_request(&mut self, model: &str, prompt: u64, lost_cache_usd: Usd) {
        let request = Part { requests: 1, largest_prompt: prompt, lost_cache_usd, ..Part::default() };
        self.add(&request);
        self.model(model).add(&request);
    }

    fn add(&mut self, part: &Part) {
        self.days.entry(self.day).or_default().add(part);
        self.sessions.last_mut().into_iter().for_each(|(_, session)| session.add(part));
    }

    fn model(&mut self, name: &str) -> &mut Part {
        let known = self.models.get_index_of(name);
        let index = known.unwrap_or_else(|| self.models.insert_full(name.into(), Part::default()).0);
        &mut self.models[index]
    }

    /// Days are in their order, and all else has the dearest first.
    pub fn parts(&self, by: By) -> Vec<Part> {
        let named = |name: &str, part: &Part| Part { name: name.into(), ..part.clone() };
        let mut parts: Vec<Part> = match by {
            By::Session => self.sessions.iter().map(|(_, session)| session.clone()).collect(),
            By::Project => {
                let mut projects: IndexMap<&str, Part> = IndexMap::new();
                self.sessions.iter().for_each(|(project, it)| projects.entry(project).or_default().add(it));
                projects.iter().map(|(name, part)| named(name, part)).collect()
            }
            By::Day => {
                let name = |day: &Option<Date>| day.map_or(UNKNOWN.into(), |day| day.to_string());
                self.days.iter().map(|(day, part)| named(&name(day), part)).collect()
            }
            By::Model => self.models.iter().map(|(name, part)| named(name, part)).collect(),
        };
        parts.retain(|part| !part.is_empty());
        if by != By::Day {
            parts.sort_by_key(|part| Reverse((part.usd, part.tokens.total())));
        }
        parts
    }
}
