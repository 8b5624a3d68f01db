//! Bills like a provider with a prompt cache: what a conversation sent lately is read, and the rest written.

use std::collections::HashMap;
use std::time::Duration;

use flow_bench_agents::cli::request::{ModelRequest, Piece};
use flow_bench_base::text::json_line;
use flow_bench_protocol::stored::ledger::Thread;
use flow_bench_protocol::stored::usage::Tokens;
use flow_bench_wire::Provider;
use flow_bench_wire::json::items;
use serde_json::Value;
use tokio::time::Instant;

use crate::reply::Reply;

pub const BYTES_PER_TOKEN: u64 = 4;
pub const AN_HOUR: Duration = Duration::from_secs(3600);
/// The end of a prompt, after the last cache breakpoint.
const UNCACHED_TOKENS: u64 = 3;

#[derive(Default)]
pub struct Cache {
    /// By thread and opening words: the size of the cached prefix, and when it was last used.
    entries: HashMap<(Thread, String), (u64, Instant)>,
    /// How far the cache's clock is ahead of the real one.
    ahead: Duration,
}

/// Anthropic keeps a prefix for five minutes unless its breakpoint asks for an hour, and OpenAI for thirty.
pub fn lifetime(provider: Provider, body: &Value) -> Duration {
    let blocks = items(&body["messages"]).flat_map(|message| items(&message["content"]));
    let asks_for_an_hour =
        items(&body["system"]).chain(blocks).any(|block| block["cache_control"]["ttl"] == "1h");
    match provider {
        Provider::Anthropic if asks_for_an_hour => AN_HOUR,
        Provider::Anthropic => Duration::from_secs(300),
        Provider::OpenAi | Provider::Chat => Duration::from_secs(1800),
    }
}

impl Cache {
    pub fn age(&mut self, by: Duration) {
        self.ahead += by;
    }

    /// A prompt is cached as its response begins, so one that then breaks has filled the cache too.
    pub fn bill(&mut self, request: &ModelRequest, reply: &Reply, bytes: u64, lifetime: Duration) -> Tokens {
        let opening = request.pieces.iter().find_map(|piece| match piece {
            Piece::User(text) => Some(text.trim_end().to_owned()),
            _ => None,
        });
        let now = Instant::now() + self.ahead;
        let prompt = (bytes / BYTES_PER_TOKEN).saturating_sub(UNCACHED_TOKENS);
        let cache_read =
            match self.entries.insert((request.thread.clone(), opening.unwrap_or_default()), (prompt, now)) {
                Some((cached, used)) if now - used <= lifetime => cached.min(prompt),
                _ => 0,
            };
        let output = reply.output.unwrap_or(json_line(&reply.blocks).len() as u64 / BYTES_PER_TOKEN);
        Tokens { input: UNCACHED_TOKENS, output, cache_read, cache_write: prompt - cache_read }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_prompt_is_kept_for_its_providers_lifetime_from_its_last_use() {
        let for_an_hour = json!({"system": [{"cache_control": {"type": "ephemeral", "ttl": "1h"}}]});
        for (provider, body, minutes) in [
            (Provider::Anthropic, json!({}), 5),
            (Provider::Anthropic, for_an_hour, 60),
            (Provider::OpenAi, json!({}), 30),
        ] {
            let mut cache = Cache::default();
            let reads = [0, minutes - 1, minutes - 1, minutes + 1].map(|pause| {
                cache.age(Duration::from_secs(60 * pause));
                cache
                    .bill(&ModelRequest::default(), &Reply::default(), 4_012, lifetime(provider, &body))
                    .cache_read
            });
            assert_eq!(reads, [0, 1_000, 1_000, 0]);
        }
    }
}
