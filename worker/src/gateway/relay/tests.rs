use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use flow_bench_wire::Endpoint;
use serde_json::{Value, json};

use super::*;

/// What the provider does with one try, after so many seconds.
enum Try {
    Refuses(u64, Refusal),
    /// Each event after its own delay. `None` breaks the connection.
    Streams(Vec<(u64, Option<Value>)>),
}

struct Scripted(Mutex<VecDeque<Try>>);

#[async_trait]
impl Transport for Scripted {
    async fn send(&self, _: &Request) -> Result<Accepted, Refusal> {
        let next = self.0.lock().unwrap().pop_front().expect("the request was sent once too often");
        let events = match next {
            Try::Refuses(seconds, refusal) => {
                tokio::time::sleep(Duration::from_secs(seconds)).await;
                return Err(refusal);
            }
            Try::Streams(events) => events,
        };
        let chunks = stream::iter(events).then(async |(seconds, event)| {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            event.map(|event| format!("data: {event}\n\n").into()).ok_or(io::Error::other("reset"))
        });
        let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static(EVENT_STREAM))]);
        Ok(Accepted { status: StatusCode::OK, headers, chunks: chunks.boxed() })
    }

    fn scrub(&self, text: &str) -> String {
        text.into()
    }
}

/// Each try as `kind duration waited input+output`, with `$` if it may cost.
#[derive(Clone, Default)]
struct Tries(Arc<Mutex<Vec<String>>>);

impl Tries {
    fn note(&self, relayed: &Relayed) {
        let kind = match relayed.delivery {
            Delivery::Whole(_) => "whole",
            Delivery::Broken(_) => "broken",
            Delivery::Abandoned(_) => "abandoned",
            Delivery::Refused(_) => "refused",
        };
        let billed = relayed.delivery.response().and_then(|response| response.billed);
        let tokens = billed.unwrap_or_default().tokens;
        let cost = if relayed.delivery.may_cost() { " $" } else { "" };
        let (duration, waited) = (relayed.duration.as_secs(), relayed.waited.as_secs());
        self.0
            .lock()
            .unwrap()
            .push(format!("{kind} {duration} {waited} {}+{}{cost}", tokens.input, tokens.output));
    }

    fn noted(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

impl Observer for Tries {
    fn will_retry(&mut self, failed: Relayed) {
        self.note(&failed);
    }

    fn retrying(&mut self) {}

    fn ended(self: Box<Self>, last: Relayed) {
        self.note(&last);
    }
}

fn start() -> Option<Value> {
    Some(json!({"type": "message_start", "message": {"usage": {"input_tokens": 70, "output_tokens": 1}}}))
}

fn answer(seconds: u64) -> Vec<(u64, Option<Value>)> {
    let delta =
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 9}});
    vec![(0, start()), (seconds, Some(delta)), (0, Some(json!({"type": "message_stop"})))]
}

fn lost(seconds: u64) -> Try {
    Try::Refuses(seconds, Refusal::new(Failure::NoResponse, String::new()))
}

fn launch(tries: Vec<Try>, hung_up: CancellationToken) -> (Tries, oneshot::Receiver<Response<Body>>) {
    let noted = Tries::default();
    let observer = Box::new(noted.clone());
    let (respond, response) = oneshot::channel();
    tokio::spawn(async move {
        let transport = Scripted(Mutex::new(tries.into()));
        let request = Request {
            endpoint: Endpoint::Generate,
            target: String::new(),
            headers: HeaderMap::new(),
            body: Bytes::new(),
        };
        Relay::new(Provider::Anthropic, &transport, Some(observer), hung_up).run(request, respond).await;
    });
    (noted, response)
}

/// The caller hangs up after so many seconds.
async fn relay(tries: Vec<Try>, hang_up_s: u64) -> Vec<String> {
    let hung_up = CancellationToken::new();
    let (noted, _response) = launch(tries, hung_up.clone());
    tokio::time::sleep(Duration::from_secs(hang_up_s)).await;
    hung_up.cancel();
    tokio::time::sleep(Duration::from_secs(3600)).await;
    noted.noted()
}

const NEVER: u64 = 1_000_000;

#[tokio::test(start_paused = true)]
async fn a_rate_limit_is_free_and_its_wait_is_no_part_of_the_duration() {
    let limit = Try::Refuses(1, Refusal::with_status(429, &[("retry-after", "120")], ""));
    assert_eq!(
        relay(vec![limit, Try::Streams(answer(5))], NEVER).await,
        ["refused 1 0 0+0", "whole 5 121 70+9 $"]
    );
}

#[tokio::test(start_paused = true)]
async fn each_send_that_is_lost_may_cost_and_a_failure_to_connect_does_not() {
    let unreachable = Try::Refuses(30, Refusal::new(Failure::Unreachable, String::new()));
    assert_eq!(
        relay(vec![unreachable, lost(900), lost(10), lost(10)], NEVER).await,
        ["refused 30 0 0+0", "refused 900 31 0+0 $", "refused 10 933 0+0 $", "refused 10 947 0+0 $"]
    );
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_given_up_after_three_minutes() {
    let outage = (0..9).map(|_| Try::Refuses(0, Refusal::with_status(529, &[], ""))).collect();
    let tries = relay(outage, NEVER).await;
    assert_eq!((tries.len(), tries[8].as_str()), (9, "refused 0 183 0+0"));
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_opens_with_an_outage_is_sent_again_and_one_that_breaks_is_not() {
    let overloaded =
        Try::Streams(vec![(2, Some(json!({"type": "error", "error": {"type": "overloaded_error"}})))]);
    let cut = Try::Streams(vec![(0, start()), (4, None)]);
    assert_eq!(relay(vec![overloaded, cut], NEVER).await, ["refused 2 0 0+0", "broken 4 3 70+1 $"]);
}

#[tokio::test(start_paused = true)]
async fn after_a_hang_up_the_usage_is_awaited_briefly_and_nothing_is_sent_again() {
    assert_eq!(relay(vec![Try::Streams(answer(12))], 10).await, ["whole 12 0 70+9 $"]);
    assert_eq!(relay(vec![Try::Streams(answer(60))], 10).await, ["abandoned 13 0 70+1 $"]);
    assert_eq!(relay(vec![lost(60)], 10).await, ["abandoned 13 0 0+0 $"]);
    let limit = Try::Refuses(0, Refusal::with_status(429, &[("retry-after", "120")], ""));
    assert_eq!(relay(vec![limit], 10).await, ["refused 0 0 0+0", "abandoned 0 10 0+0"]);
}

#[tokio::test(start_paused = true)]
async fn the_observer_has_the_usage_before_the_caller_has_the_last_event() {
    let mut events = answer(5);
    events.push((60, None));
    let (noted, response) = launch(vec![Try::Streams(events)], CancellationToken::new());
    let mut body = response.await.unwrap().into_body();
    for tries_by_then in [0, 1, 1] {
        body.frame().await.unwrap().unwrap();
        assert_eq!(noted.noted().len(), tries_by_then);
    }
}
