//! Keeps each request as its difference from the one before it. A request repeats its whole conversation, so
//! whole requests would grow with the square of a run's length.

use std::collections::HashMap;
use std::sync::Arc;

use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::ledger::Thread;
use json_patch::{Patch, PatchOperation};
use serde_json::{Value, json};

use super::call::{RecordedCall, RequestPatch};
use super::names::replace_text;

pub struct Requests {
    brief: Option<String>,
    /// The requests of earlier attempts, by the id of their call.
    earlier: HashMap<String, RequestPatch>,
    /// The requests that `read` gave last, and that no later one has been built on.
    read: HashMap<String, Arc<Value>>,
    /// The id and the request of each conversation's latest call.
    written: HashMap<Thread, (String, Arc<Value>)>,
}

impl Requests {
    pub fn new<'a>(brief: Option<&str>, earlier: impl Iterator<Item = &'a mut RecordedCall>) -> Self {
        Self {
            brief: brief.filter(|brief| !brief.is_empty()).map(Into::into),
            earlier: earlier.filter_map(|call| Some((call.id.clone(), call.request.take()?))).collect(),
            read: HashMap::new(),
            written: HashMap::new(),
        }
    }

    pub fn write(&mut self, call: &RecordedCall, request: Arc<Value>) -> RequestPatch {
        let before = self.written.insert(call.key.thread.clone(), (call.id.clone(), request.clone()));
        let (after, base) = before.unzip();
        let mut patch = json!(json_patch::diff(base.as_deref().unwrap_or(&json!({})), &request));
        if let Some(brief) = &self.brief {
            replace_text(&mut patch, brief, &marker(brief));
        }
        RequestPatch { after, patch }
    }

    /// The request of an earlier attempt's call. `None` if it was not kept, or is damaged.
    pub fn read(&mut self, id: &str) -> Option<Arc<Value>> {
        let mut patches = Vec::new();
        let mut request = json!({});
        let mut next = Some(id);
        while let Some(id) = next {
            if let Some(known) = self.read.remove(id) {
                request = Arc::unwrap_or_clone(known);
                break;
            }
            // The bound ends a chain that runs in a circle.
            let earlier = self.earlier.get(id).filter(|_| patches.len() < self.earlier.len())?;
            patches.push(&earlier.patch);
            next = earlier.after.as_deref();
        }
        for mut patch in patches.into_iter().rev().cloned() {
            if let Some(brief) = &self.brief {
                replace_text(&mut patch, &marker(brief), brief);
            }
            let patch: Patch = serde_json::from_value(patch).ok()?;
            // A diff has no copies, and with them a small file could fill the memory.
            if patch.iter().any(|operation| matches!(operation, PatchOperation::Copy(_))) {
                return None;
            }
            json_patch::patch_unsafe(&mut request, &patch).ok()?;
        }
        let request = Arc::new(request);
        self.read.insert(id.into(), request.clone());
        Some(request)
    }
}

fn marker(brief: &str) -> String {
    format!("{{brief:{}}}", Digest::of(brief).short())
}

#[cfg(test)]
mod tests {
    use flow_bench_base::text::json_line;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::recording::call::CallKey;

    const BRIEF: &str = "R1: it \"rounds\".\nR2: é";

    fn written(requests: &[(Thread, Value)]) -> Vec<RecordedCall> {
        let mut writer = Requests::new(Some(BRIEF), [].into_iter());
        let write = |(thread, request): &(Thread, Value)| {
            let key = CallKey { thread: thread.clone(), ..CallKey::default() };
            let mut call = RecordedCall::new(key, Default::default(), 0.0, Default::default());
            call.request = Some(writer.write(&call, Arc::new(request.clone())));
            call
        };
        requests.iter().map(write).collect()
    }

    #[test]
    fn twice_the_conversation_takes_twice_the_room() {
        let bytes = |length: usize| {
            let message = |index| json!({"content": format!("{index:04}").repeat(500)});
            let request =
                |length| (Thread::Main, json!({"messages": Vec::from_iter((0..length).map(message))}));
            written(&Vec::from_iter((1..=length).map(request)))
                .iter()
                .map(json_line)
                .collect::<String>()
                .len()
        };
        assert!((1.9..2.1).contains(&(bytes(40) as f64 / bytes(20) as f64)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_request_comes_back_in_any_order_and_no_line_holds_the_brief(
            asked in prop::collection::vec((any::<bool>(), prop::collection::vec(0..4usize, 0..5)), 1..8),
            order in prop::collection::vec(any::<prop::sample::Index>(), 1..12),
        ) {
            let texts = ["a", "{brief}", BRIEF, &format!("Do this: {BRIEF}.")].map(String::from);
            let request = |(is_main, said): &(bool, Vec<usize>)| {
                let messages: Vec<Value> = said.iter().map(|&text| json!({"text": texts[text]})).collect();
                (if *is_main { Thread::Main } else { Thread::Side }, json!({"messages": messages}))
            };
            let requests: Vec<_> = asked.iter().map(request).collect();
            let mut calls = written(&requests);
            prop_assert!(!json_line(&calls).contains("rounds"));
            let mut reader = Requests::new(Some(BRIEF), calls.iter_mut());
            for index in order.iter().map(|index| index.index(calls.len())) {
                prop_assert_eq!(&*reader.read(&calls[index].id).unwrap(), &requests[index].1);
            }
        }
    }
}
