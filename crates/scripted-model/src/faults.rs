//! A reply on the wire: whole, refused, or broken off in one of the ways in which real providers fail.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use flow_bench_wire::{Provider, event_text};
use futures::{StreamExt, stream};
use http::{HeaderName, HeaderValue, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use serde_json::Value;

use crate::reply::{Fault, Reply};
use crate::{anthropic, openai};

pub type Body = UnsyncBoxBody<Bytes, io::Error>;

/// `message` is the response as it would be without the reply's fault.
pub fn response(
    provider: Provider,
    reply: &Reply,
    mut message: Value,
    streaming: bool,
) -> io::Result<Response<Body>> {
    let fault = match &reply.fault {
        Some(Fault::Status { code, headers, message }) => {
            let kind = match code {
                429 => "rate_limit_error",
                529 => "overloaded_error",
                500.. => "api_error",
                _ => "invalid_request_error",
            };
            let mut response = whole(*code, &provider.error_body(kind, message));
            for (name, value) in headers {
                let header = HeaderValue::try_from(value).map(|value| (HeaderName::from_static(name), value));
                response.headers_mut().extend(header);
            }
            return Ok(response);
        }
        Some(Fault::Coded { status: Some(status), code, message }) => {
            return Ok(match provider {
                Provider::Anthropic => whole(*status, &anthropic::error(code, message)),
                Provider::OpenAi | Provider::Chat => whole(*status, &openai::error(code, message)),
            });
        }
        Some(Fault::Reset) => return Err(io::Error::other("scripted reset")),
        Some(Fault::NoUsage) => {
            message["usage"] = Value::Null;
            None
        }
        fault => fault.as_ref(),
    };
    // Chat Completions refuses a prompt that is too long before it begins a stream.
    if provider == Provider::Chat && message["error"].is_object() {
        return Ok(whole(400, &message));
    }
    if fault.is_none() && !streaming {
        return Ok(whole(200, &message));
    }
    let mut events = provider.events(&message);
    if let Some(fault) = fault {
        break_off(provider, &mut events, fault, reply.fails_late);
    }
    Ok(streamed(events, fault))
}

pub fn whole(status: u16, body: &Value) -> Response<Body> {
    let body = Full::from(body.to_string()).map_err(|never: Infallible| match never {});
    let mut response = Response::new(body.boxed_unsync());
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response.headers_mut().insert("content-type", HeaderValue::from_static("application/json"));
    response
}

fn break_off(provider: Provider, events: &mut Vec<Value>, fault: &Fault, is_late: bool) {
    let closing_events = match provider {
        Provider::Anthropic | Provider::Chat => 2,
        Provider::OpenAi => 1,
    };
    let before_the_usage = events.len().saturating_sub(closing_events);
    events.truncate(if is_late { before_the_usage } else { before_the_usage.min(3) });
    if matches!(fault, Fault::ErrorFirst) {
        events.retain(|event| event["type"] == "response.created");
    }
    let (code, message) = match (fault, provider) {
        (Fault::Coded { code, message, .. }, _) => (*code, *message),
        (Fault::ErrorEvent | Fault::ErrorFirst, Provider::Anthropic) => ("overloaded_error", "Overloaded"),
        (Fault::ErrorEvent | Fault::ErrorFirst, Provider::OpenAi | Provider::Chat) => {
            ("server_error", "Overloaded")
        }
        _ => return,
    };
    events.push(match provider {
        Provider::Anthropic => anthropic::error(code, message),
        Provider::OpenAi => openai::error_event(code, message, events.len()),
        Provider::Chat => openai::error(code, message),
    });
}

fn streamed(events: Vec<Value>, fault: Option<&Fault>) -> Response<Body> {
    let end = match fault {
        Some(Fault::Cut) => stream::once(async {
            // What came before must be flushed first.
            tokio::time::sleep(Duration::from_millis(50)).await;
            Err(io::Error::other("scripted cut"))
        })
        .boxed(),
        Some(Fault::Stall) => stream::pending().boxed(),
        _ => stream::empty().boxed(),
    };
    let frames = stream::iter(events).map(|event| Ok(Frame::data(Bytes::from(event_text(&event)))));
    let mut response = Response::new(StreamBody::new(frames.chain(end)).boxed_unsync());
    response.headers_mut().insert("content-type", HeaderValue::from_static("text/event-stream"));
    response
}
