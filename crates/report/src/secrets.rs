//! Masks keys, tokens and passwords in what a run printed or wrote. Text is masked whole as it is read, since
//! a secret that has been cut short is no longer recognised.

use std::sync::LazyLock;

use flow_bench_protocol::stored::ledger::{Block, Exchange};
use flow_bench_protocol::stored::record::{ConversationTurn, RunRecord};
use redact_secret::{Action, BuiltInRegistry, DetectedFinding, Finding, PlaceholderContext, PolicyContext};
use regex::Regex;
use serde_json::Value;

const MASK: &str = "[secret]";
const UNSCANNED: &str = "[Not shown: this text could not be searched for secrets.]";

static SCANNER: LazyLock<Option<BuiltInRegistry>> = LazyLock::new(|| BuiltInRegistry::with_built_in().ok());

/// The scanner knows only some of the kinds of keys that the model providers issue, and our users hold those.
static MODEL_KEY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\bsk-(ant|proj|svcacct|admin|or)-[\w-]{20,}").expect("a valid pattern")
});

/// The sign that begins a line of a diff. The scanner would take it for a part of the name that follows.
static DIFF_SIGN: LazyLock<Regex> = LazyLock::new(|| Regex::new("(?m)^[+-]").expect("a valid pattern"));

pub fn mask(text: &mut String) {
    let mut masked = replace_secrets(text, text);
    if let Some(once) = &masked
        && DIFF_SIGN.is_match(once)
    {
        masked = replace_secrets(once, &DIFF_SIGN.replace_all(once, " "));
    }
    *text = masked.map_or_else(|| UNSCANNED.into(), |masked| MODEL_KEY.replace_all(&masked, MASK).into());
}

/// Masks `text` at the places where `searched`, which is as long, has a secret.
fn replace_secrets(text: &str, searched: &str) -> Option<String> {
    // The scanner's own policy lets doubtful findings through, and a page may be published.
    let always = |_: &DetectedFinding, _: &PolicyContext| Ok(Action::Redact);
    let findings = SCANNER.as_ref()?.scan(searched, &always).ok()?;
    redact_secret::redact(text, &findings, &|_: &Finding, _: &PlaceholderContext| Ok(MASK.to_owned())).ok()
}

pub fn mask_exchange(exchange: &mut Exchange) {
    exchange.results.iter_mut().for_each(|result| mask(&mut result.text));
    for block in &mut exchange.response {
        match block {
            Block::Text { text } | Block::Thinking { text } => mask(text),
            Block::ToolCall(call) => mask_json(&mut call.input),
        }
    }
}

pub fn mask_turn(turn: &mut ConversationTurn) {
    mask(&mut turn.prompt);
    mask(&mut turn.message);
    turn.verdict.iter_mut().for_each(|decision| mask(&mut decision.reply));
}

/// The fields of a record that quote a tool, a test or the agent.
pub fn mask_record(record: &mut RunRecord) {
    let score = &mut record.score;
    let checks = score.grade.requirements.iter_mut().chain(&mut score.grade.probes);
    let quotes = checks
        .filter_map(|check| check.message.as_mut())
        .chain(&mut score.reason)
        .chain(score.flags.iter_mut().map(|flag| &mut flag.detail))
        .chain(&mut record.treatment.problems)
        .chain(record.stages.subagents.iter_mut().map(|subagent| &mut subagent.description));
    quotes.for_each(mask);
}

fn mask_json(value: &mut Value) {
    match value {
        Value::String(text) => mask(text),
        Value::Array(items) => items.iter_mut().for_each(mask_json),
        Value::Object(fields) => fields.values_mut().for_each(mask_json),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use rand::distr::{Alphanumeric, SampleString};
    use rand::{SeedableRng, rngs::ChaCha8Rng};

    use super::*;

    fn masked(text: &str) -> String {
        let mut text = text.to_owned();
        mask(&mut text);
        text
    }

    #[test]
    fn keys_of_common_kinds_are_masked_wherever_they_stand() {
        let random = Alphanumeric.sample_string(&mut ChaCha8Rng::seed_from_u64(1), 200);
        let key_file =
            format!("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", &random[..64]);
        let secrets = [
            format!("sk-ant-api03-{}AA", &random[..93]),
            format!("sk-ant-oat01-{}AA", &random[..93]),
            format!("sk-proj-{}T3BlbkFJ{}", &random[..74], &random[74..148]),
            format!("ghp_{}", &random[..36]),
            format!("npm_{}", &random[..36]),
            format!("sk_live_{}", &random[..24]),
            format!("xoxb-1234567890123-1234567890123-{}", &random[..24]),
            format!("AIza{}", &random[..35]),
            format!("AWS_SECRET_ACCESS_KEY={}", &random[..40]),
            format!("DB_PASSWORD={}", &random[..16]),
            format!("postgres://app:{}@db.internal/shop", &random[..16]),
            format!("Authorization: Bearer {}", &random[..40]),
            key_file,
        ];
        for secret in secrets {
            // As a shell prints it, as a diff has it, and as a tool that reads files numbers it.
            for margin in ["", "+", "    12\t"] {
                let text: String = secret.lines().map(|line| format!("{margin}{line}\n")).collect();
                assert!(!masked(&text).contains(&random[..16]), "{text}");
            }
        }
    }

    #[test]
    fn ordinary_code_and_output_stay() {
        let text = "commit 3f786850e387550fdab836ed7e6dc881de23001b\n+const token = lexer.next();\n\
                    +const password = form.get('password');\nok 3 - parses a key (0.41ms)\n";
        assert_eq!(masked(text), text);
    }
}
