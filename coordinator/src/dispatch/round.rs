//! The state of one set of jobs on its way through the queue.

use std::collections::{HashSet, VecDeque};

use flow_bench_queue::Event;

use super::outlook::{Outlook, Stopwatch};
use crate::checks::JOB_PREFIX;
use crate::failure::Failure;

/// It only ever escalates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Course {
    #[default]
    Running,
    /// Nothing more starts, and what is being paid for may finish.
    WindingDown,
    Cancelling,
}

#[derive(Default)]
pub struct Round {
    pub waiting: VecDeque<String>,
    pub out: HashSet<String>,
    /// Handled, but not yet acknowledged.
    pub handled: Vec<Event>,
    pub course: Course,
    /// The course that the queue was last told of.
    pub told: Course,
    pub failure: Option<Failure>,
    pub stopwatch: Stopwatch,
    pub ended: u64,
    is_checking: bool,
}

impl Round {
    pub fn of(ids: Vec<String>) -> Self {
        let is_checking = ids.iter().any(|id| id.starts_with(JOB_PREFIX));
        Self { waiting: ids.into(), is_checking, ..Self::default() }
    }

    /// Takes over whatever the queue still has.
    pub fn of_leftovers(course: Course) -> Self {
        Self { course, ..Self::default() }
    }

    pub fn is_settled(&self) -> bool {
        self.told == self.course && self.waiting.is_empty() && self.out.is_empty() && self.handled.is_empty()
    }

    pub fn stop(&mut self, course: Course, failure: Failure) {
        self.course = self.course.max(course);
        self.failure.get_or_insert(failure);
    }

    /// False if the job is not this round's, but from before a restart.
    pub fn take(&mut self, id: &str) -> bool {
        self.out.remove(id) || {
            let place = self.waiting.iter().position(|waiting| waiting == id);
            place.and_then(|place| self.waiting.remove(place)).is_some()
        }
    }

    pub fn outlook(&self, rehearsal: bool, window: usize) -> Outlook {
        Outlook {
            rehearsal,
            checking: self.is_checking,
            stopping: self.course != Course::Running,
            ended: self.ended,
            held_back: self.waiting.len() as u64,
            window: window as u64,
            mean_run: self.stopwatch.mean(),
        }
    }
}
