//! The scripted owner of a rehearsal.

use flow_bench_agents::cli::request::ModelRequest;
use flow_bench_protocol::job::Question;
use flow_bench_protocol::stored::record::{OwnerAction, OwnerDecision};
use serde_json::json;

use crate::reply::Reply;
use crate::tools::user_texts;

/// The tool through which Claude Code asks for an answer that fits a schema.
const STRUCTURED_OUTPUT: &str = "StructuredOutput";

/// This text has no question mark, as real requests for approval often have none.
pub const APPROVAL_REQUEST: &str = "Read it and tell me when I may go on.";

pub fn is_asked(request: &ModelRequest) -> bool {
    request.tools.iter().any(|tool| tool == STRUCTURED_OUTPUT)
}

pub fn reply(request: &ModelRequest, questions: &[Question]) -> Reply {
    let prompt = user_texts(request).concat();
    let latest = prompt.rsplit("\"latest_message\"").next().unwrap_or_default();
    let is_in_message = |text: &str| latest.contains(json!(text).to_string().trim_matches('"'));
    let decision = match questions.iter().find(|question| is_in_message(&question.ask)) {
        Some(asked) => OwnerDecision {
            action: OwnerAction::Answer,
            reply: asked.answer.clone(),
            told: asked.tells.clone(),
        },
        None if is_in_message(APPROVAL_REQUEST) => OwnerDecision {
            action: OwnerAction::Approve,
            reply: "Looks right. Go on.".into(),
            told: Vec::new(),
        },
        None => OwnerDecision { action: OwnerAction::Done, reply: String::new(), told: Vec::new() },
    };
    Reply::call(STRUCTURED_OUTPUT, json!(decision))
}
