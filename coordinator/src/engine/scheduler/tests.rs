use flow_bench_store::RunKey;

use super::Action::{KeepAttempt, KeepResult, Stop, Submit};
use super::*;
use crate::failure::Kind;

/// `a1` is the first run of the config `a`.
fn run(name: &str, attempt: u32) -> JobId {
    JobId::Run { key: RunKey::counted(name), attempt }
}

fn started(window: usize, names: &str) -> Scheduler {
    let mut scheduler = Scheduler::new(window, State::Draining);
    let queued = |name: &str| Queued { id: run(name, 1), config: Some(name[..1].into()), after: None };
    let submitted = scheduler.apply(Event::Planned(names.split(' ').map(queued).collect()));
    assert_eq!(submitted.len(), window.min(names.split(' ').count()));
    scheduler
}

fn ended_on(worker: &str, id: JobId, end: End) -> Event {
    Event::Ended { id, worker: worker.into(), end }
}

fn ended(name: &str, attempt: u32, end: End) -> Event {
    ended_on("w", run(name, attempt), end)
}

fn broke(reason: &str) -> End {
    End::Infrastructure(reason.into())
}

fn kind(scheduler: &Scheduler) -> Option<Kind> {
    scheduler.failure().map(|failure| failure.kind)
}

#[test]
fn only_our_own_failure_gets_a_second_attempt_and_none_gets_a_third() {
    for end in [End::Done, End::Invalid("x".into()), End::Cancelled, End::Dead] {
        assert_eq!(started(1, "a1 a2").apply(ended("a1", 1, end)), [KeepResult, Submit(run("a2", 1))]);
    }
    let mut scheduler = started(1, "a1 a2");
    assert_eq!(scheduler.apply(ended("a1", 1, broke("x"))), [KeepAttempt, Submit(run("a1", 2))]);
    assert_eq!(scheduler.apply(ended("a1", 2, broke("x"))), [KeepResult, Submit(run("a2", 1))]);
}

#[test]
fn three_alike_halt_the_batch_whatever_their_numbers() {
    let mut scheduler = started(1, "a1 b1 a2 b2");
    scheduler.apply(ended("a1", 1, broke("request req_01 failed after 3 s")));
    scheduler.apply(ended("a1", 2, broke("request req_02 failed after 4 s")));
    let third = ended("b1", 1, broke("request req_03 failed after 12 s"));
    assert_eq!(scheduler.apply(third), [KeepResult, Stop(State::Draining)]);
    assert!(scheduler.is_idle() && scheduler.failure().unwrap().message.contains("req_03 failed"));
}

#[test]
fn a_sound_config_does_not_hide_anothers_streak() {
    let mut scheduler = started(1, "a1 b1 a2 b2 a3 b3");
    for name in ["a1", "b1", "a2", "b2", "a3"] {
        assert_eq!(kind(&scheduler), None);
        let end = if name.starts_with('a') { End::Invalid("no hook ran".into()) } else { End::Done };
        scheduler.apply(ended(name, 1, end));
    }
    assert_eq!(kind(&scheduler), Some(Kind::Incomplete));
}

#[test]
fn unlike_failures_and_a_streak_with_nothing_left_halt_nothing() {
    for (names, reasons) in [("a1 a2 a3 a4", ["one", "two", "one"]), ("a1 a2 a3", ["one"; 3])] {
        let mut scheduler = started(1, names);
        for (name, reason) in names.split(' ').zip(reasons) {
            scheduler.apply(ended(name, 1, End::Invalid(reason.into())));
        }
        assert_eq!(kind(&scheduler), None);
    }
}

#[test]
fn a_halt_starts_nothing_more_and_waits_for_what_the_queue_holds() {
    let mut scheduler = started(2, "a1 a2 a3");
    assert_eq!(
        scheduler.apply(ended("a1", 1, End::Halt("no key".into()))),
        [KeepResult, Stop(State::Draining)]
    );
    scheduler.apply(Event::QueueHolds(vec![run("a2", 1)]));
    assert!(!scheduler.is_idle());
    assert_eq!(scheduler.apply(ended("a2", 1, broke("x"))), [KeepResult]);
    assert!(scheduler.is_idle());
    assert_eq!(scheduler.failure().unwrap().message, "no key");
}

#[test]
fn stopping_only_escalates() {
    let mut scheduler = started(1, "a1");
    assert_eq!(scheduler.apply(Event::Interrupted), [Stop(State::Cancelling)]);
    assert_eq!(scheduler.apply(Event::Failed(Failure::incomplete("late"))), []);
    assert_eq!(scheduler.apply(Event::Closing), []);
    assert_eq!(kind(&scheduler), Some(Kind::Interrupted));
}

#[test]
fn workers_that_each_refuse_another_config_can_run_the_batch_together() {
    let workers = || Event::Workers(vec!["v".into(), "w".into()]);
    let refusal = |worker, name| ended_on(worker, run(name, 1), End::Refused("no key".into()));
    let mut scheduler = started(2, "a1 b1");
    assert_eq!(scheduler.apply(refusal("v", "a1")), [Submit(run("a1", 1))]);
    assert_eq!(scheduler.apply(refusal("w", "b1")), [Submit(run("b1", 1))]);
    assert_eq!(scheduler.apply(workers()), []);

    scheduler.apply(refusal("w", "a1"));
    assert_eq!(scheduler.apply(workers()), [Stop(State::Draining)]);
    assert_eq!(scheduler.failure().unwrap().message, "no worker can run this batch\nv: no key\nw: no key");
}

#[test]
fn a_run_goes_on_as_the_same_attempt_until_it_has_lost_three_workers() {
    let mut scheduler = started(1, "a1 a2");
    for _ in 0..2 {
        assert_eq!(scheduler.apply(ended("a1", 1, End::Outdated)), [Submit(run("a1", 1))]);
    }
    assert_eq!(scheduler.apply(ended("a1", 1, End::Outdated)), [KeepResult, Submit(run("a2", 1))]);
}

#[test]
fn a_stopped_config_finishes_its_run_and_starts_no_other() {
    let mut scheduler = started(1, "a1 b1 a2 b2");
    scheduler.apply(Event::StopConfig("a".into()));
    assert_eq!(scheduler.apply(ended("a1", 1, broke("x"))), [KeepResult, Submit(run("b1", 1))]);
    assert_eq!(scheduler.apply(ended("b1", 1, End::Done)), [KeepResult, Submit(run("b2", 1))]);
}

#[test]
fn a_job_from_before_a_restart_is_kept_and_not_submitted() {
    let mut scheduler = started(1, "a1");
    assert_eq!(scheduler.apply(ended("z1", 1, End::Done)), [KeepResult]);
    assert_eq!(scheduler.apply(ended("z2", 1, broke("x"))), [KeepAttempt]);
    assert_eq!(scheduler.apply(ended("z3", 1, End::Outdated)), []);
}

#[test]
fn runs_from_before_a_restart_that_fail_alike_halt_the_batch_too() {
    let mut scheduler = started(1, "a1");
    for name in ["z1", "z2", "z3"] {
        scheduler.apply(ended(name, 1, broke("x")));
    }
    assert_eq!(scheduler.state(), State::Draining);
}

/// `c1` is a fork of `b1`, which is one of `a1`. They are planned in the wrong order, and before `z1`.
fn chain(window: usize) -> (Scheduler, Vec<Action>) {
    let queued = |(name, after): (&str, Option<&str>)| Queued {
        id: run(name, 1),
        config: Some(name[..1].into()),
        after: after.map(Into::into),
    };
    let jobs = [("c1", Some("b1")), ("b1", Some("a1")), ("a1", None), ("z1", None)];
    let mut scheduler = Scheduler::new(window, State::Draining);
    let actions = scheduler.apply(Event::Planned(jobs.map(queued).into()));
    (scheduler, actions)
}

#[test]
fn a_fork_waits_until_its_parent_has_ended_for_good_however_that_was() {
    let (mut scheduler, first) = chain(9);
    assert_eq!(first, [Submit(run("a1", 1)), Submit(run("z1", 1))]);
    assert_eq!(scheduler.apply(ended("a1", 1, End::Outdated)), [Submit(run("a1", 1))]);
    assert_eq!(scheduler.apply(ended("a1", 1, broke("x"))), [KeepAttempt, Submit(run("a1", 2))]);
    assert_eq!(scheduler.apply(ended("a1", 2, broke("x"))), [KeepResult, Submit(run("b1", 1))]);
    assert_eq!(scheduler.apply(Event::Skipped(run("b1", 1))), [Submit(run("c1", 1))]);
}

#[test]
fn a_fork_goes_next_outlives_a_stopped_parent_and_is_dropped_by_a_halt() {
    let (mut scheduler, _) = chain(1);
    scheduler.apply(Event::StopConfig("b".into()));
    assert_eq!(scheduler.apply(ended("a1", 1, End::Done)), [KeepResult, Submit(run("c1", 1))]);

    let (mut scheduler, _) = chain(1);
    let halt = ended("a1", 1, End::Halt("the budget is spent".into()));
    assert_eq!(scheduler.apply(halt), [KeepResult, Stop(State::Draining)]);
    assert!(scheduler.is_idle() && scheduler.waiting() == 0);
}
