use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::stream;
use http::{HeaderValue, Response};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use std::io;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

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

    fn model_to_probe(&self, last: &Delivery) -> Option<String> {
        let is_unknown = matches!(last, Delivery::Refused(refusal) if refusal.body == "unknown");
        is_unknown.then(|| "m".into())
    }

    fn ended(self: Box<Self>, last: Relayed, probe: Option<Probe>) -> Option<ResponseBody> {
        self.note(&last);
        probe.iter().for_each(|probe| self.note(&probe.relayed));
        None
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
        Relay::new(Provider::Anthropic, &transport, Some(observer), Caller::new(respond, hung_up))
            .run(request)
            .await;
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

fn error(kind: &str) -> Option<Value> {
    Some(json!({"type": "error", "error": {"type": kind}}))
}

/// Has a whole block, on which a CLI would act, before it ends like this.
fn breaks(end: &[(u64, Option<Value>)]) -> Try {
    let block = Some(json!({"type": "content_block_stop", "index": 0}));
    Try::Streams([&[(0, start()), (1, block)], end].concat())
}

async fn text_for_the_caller(tries: Vec<Try>) -> (String, Vec<String>) {
    let (noted, response) = launch(tries, CancellationToken::new());
    let body = response.await.unwrap().into_body().collect().await.unwrap().to_bytes();
    (String::from_utf8(body.into()).unwrap(), noted.noted())
}

#[tokio::test(start_paused = true)]
async fn the_caller_gets_the_same_bytes_however_often_the_provider_broke_first() {
    let (calm, _) = text_for_the_caller(vec![Try::Streams(answer(5))]).await;
    let sent = answer(5).into_iter().map(|(_, event)| format!("data: {}\n\n", event.unwrap()));
    assert_eq!(calm, sent.collect::<String>());
    let (text, tries) = text_for_the_caller(vec![
        Try::Streams(vec![(2, error("overloaded_error"))]),
        breaks(&[(3, None)]),
        breaks(&[(0, error("overloaded_error"))]),
        breaks(&[]),
        Try::Streams(answer(5)),
    ])
    .await;
    assert_eq!(text, calm);
    let expected = [
        "refused 2 0 0+0",
        "broken 4 3 70+1 $",
        "broken 1 7 70+1 $",
        "broken 1 9 70+1 $",
        "whole 5 12 70+9 $",
    ];
    assert_eq!(tries, expected);
}

#[tokio::test(start_paused = true)]
async fn a_response_that_always_breaks_is_bought_six_times_and_one_that_is_forbidden_once() {
    assert_eq!(relay((0..6).map(|_| breaks(&[])).collect(), NEVER).await.len(), 6);
    let (text, tries) = text_for_the_caller(vec![breaks(&[(0, error("content_filter"))])]).await;
    assert_eq!((text.contains("content_filter"), tries), (true, vec!["whole 1 0 70+1 $".to_owned()]));
}

#[tokio::test(start_paused = true)]
async fn a_refusal_after_a_break_reaches_the_caller_in_its_stream() {
    let refusal = Refusal::with_status(400, &[], r#"{"error": {"message": "prompt is too long"}}"#);
    let (text, _) = text_for_the_caller(vec![breaks(&[]), Try::Refuses(0, refusal)]).await;
    let (announcement, rest) = text.split_once("\n\n").unwrap();
    assert!(announcement.contains("message_start"), "{text}");
    assert!(rest.starts_with("event: error\n") && rest.contains("prompt is too long"), "{text}");
}

#[tokio::test(start_paused = true)]
async fn an_error_in_doubt_is_followed_by_a_fresh_request_that_the_caller_never_sees() {
    let unknown = Try::Refuses(1, Refusal::with_status(400, &[], "unknown"));
    let (text, tries) = text_for_the_caller(vec![unknown, Try::Streams(answer(2))]).await;
    assert_eq!(text, "unknown");
    assert_eq!(tries, ["refused 1 0 0+0", "whole 2 0 70+9 $"]);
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
async fn the_observer_has_the_usage_before_the_caller_has_more_than_the_announcement() {
    let mut events = answer(5);
    events.push((60, None));
    let (noted, response) = launch(vec![Try::Streams(events)], CancellationToken::new());
    let mut body = response.await.unwrap().into_body();
    for tries_by_then in [0, 1] {
        body.frame().await.unwrap().unwrap();
        assert_eq!(noted.noted().len(), tries_by_then);
    }
}
