//! One question to a model, for what needs no CLI. It has the retries and the prices of an agent's request.

use std::sync::{Arc, mpsc};

use anyhow::{Result, anyhow, bail};
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::stored::ledger::{Block, LedgerLine, Thread};
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_wire::{PlainRequest, Provider, ResponseBody, StopReason};

use super::account::Account;
use super::credentials::Credentials;
use super::gate::{Delivery, Observer, Probe, Relayed, Request};
use super::meter::Meter;
use super::relay::{Caller, Relay};
use super::transport::HttpTransport;

/// With room for a model that thinks first.
pub const PLAIN_OUTPUT_TOKENS: u64 = 16_000;

pub struct PlainModel {
    model: String,
    provider: Provider,
    transport: HttpTransport,
    meter: Meter,
    rehearsal: bool,
}

pub struct Asked {
    /// One for each try that may be charged, with no `seq`. The caller books them, whatever the answer.
    pub ledger: Vec<LedgerLine>,
    pub answer: Result<String>,
}

impl PlainModel {
    pub fn live(
        model: &str,
        provider: Provider,
        credentials: &Credentials,
        prices: &PriceTable,
    ) -> Result<Self> {
        credentials.require_a_key(provider)?;
        Self::new(model, provider, credentials.account(provider)?, prices, false)
    }

    pub fn scripted(model: &str, provider: Provider, url: &str, prices: &PriceTable) -> Result<Self> {
        Self::new(model, provider, Arc::new(Account::scripted(url)?), prices, true)
    }

    fn new(
        model: &str,
        provider: Provider,
        account: Arc<Account>,
        prices: &PriceTable,
        rehearsal: bool,
    ) -> Result<Self> {
        let transport = HttpTransport::new(provider, account)?;
        Ok(Self {
            model: model.into(),
            provider,
            transport,
            meter: Meter::new(prices.clone(), None),
            rehearsal,
        })
    }

    /// Hangs up when `stopped` completes.
    pub async fn ask(&self, system: &str, question: &str, stopped: impl Future<Output = ()>) -> Asked {
        let plain = PlainRequest {
            model: &self.model,
            system,
            question,
            most_tokens: PLAIN_OUTPUT_TOKENS,
            answer_tool: None,
        };
        let request = Request::plain(self.provider, plain);
        let asked = LedgerLine {
            version: FORMAT_VERSION,
            thread: Thread::Side,
            model: self.model.clone(),
            request_bytes: request.body.len() as u64,
            rehearsal: self.rehearsal,
            ..LedgerLine::default()
        };
        let (sender, tries) = mpsc::channel();
        let caller = Caller::default();
        let hung_up = caller.hung_up.clone();
        let hang_up = async {
            stopped.await;
            hung_up.cancel();
            std::future::pending().await
        };
        tokio::select! {
            () = Relay::new(self.provider, &self.transport, Some(Box::new(Tries(sender))), caller).run(request) => {}
            () = hang_up => {}
        }
        let tries: Vec<Relayed> = tries.try_iter().collect();
        let charged = tries.iter().filter(|tried| tried.delivery.may_cost());
        Asked {
            ledger: charged.map(|tried| self.meter.price(asked.clone(), tried)).collect(),
            answer: tries
                .last()
                .ok_or_else(|| anyhow!("nothing was sent"))
                .and_then(|last| text_of(&last.delivery)),
        }
    }
}

fn text_of(delivery: &Delivery) -> Result<String> {
    let response = match delivery {
        Delivery::Whole(response) => response,
        Delivery::Broken(_) => bail!("the provider kept breaking its response off"),
        Delivery::Abandoned(_) => bail!("the request was given up"),
        Delivery::Refused(refusal) => bail!("{}", refusal.message()),
    };
    if let Some(StopReason::Error(error)) = &response.stop {
        bail!("{}", error.message);
    }
    let texts = response.blocks.iter().filter_map(|block| match block {
        Block::Text { text } => Some(text.as_str()),
        Block::Thinking { .. } | Block::ToolCall(_) => None,
    });
    Ok(texts.collect())
}

struct Tries(mpsc::Sender<Relayed>);

impl Observer for Tries {
    fn will_retry(&mut self, failed: Relayed) {
        let _ = self.0.send(failed);
    }

    fn retrying(&mut self) {}

    fn model_to_probe(&self, _: &Delivery) -> Option<String> {
        None
    }

    fn ended(self: Box<Self>, last: Relayed, _: Option<Probe>) -> Option<ResponseBody> {
        let _ = self.0.send(last);
        None
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use flow_bench_agents::cli::request::ModelRequest;
    use flow_bench_protocol::stored::usage::{Tokens, Usd};
    use flow_bench_scripted_model::{Fault, Reply, ScriptedModel};

    use super::super::credentials::Login;
    use super::*;

    fn credentials(variables: &[(&str, &str)]) -> Credentials {
        let variable =
            |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        Credentials::find(variable, Login::Ignore).unwrap()
    }

    #[tokio::test]
    async fn each_api_is_asked_with_its_credential_and_a_broken_try_is_paid_for_too() {
        // At $2 and $10, and at $5 and $30, a million tokens.
        for (model, provider, header, usd) in [
            ("claude-sonnet-5-5", Provider::Anthropic, "x-api-key", 0.003),
            ("gpt-5.5", Provider::OpenAi, "authorization", 0.008),
            ("gpt-5.5", Provider::Chat, "authorization", 0.008),
        ] {
            let whole = Reply::say("Blue.").billed(Tokens { input: 1_000, output: 100, ..Tokens::default() });
            let mut replies = vec![whole.clone(), whole.failing(Fault::Cut)];
            let server =
                ScriptedModel::start_recording(move |_: &ModelRequest| replies.pop().unwrap()).await.unwrap();
            let credentials = credentials(&[
                ("ANTHROPIC_API_KEY", "made-up"),
                ("ANTHROPIC_BASE_URL", server.url()),
                ("OPENAI_API_KEY", "made-up"),
                ("OPENAI_BASE_URL", server.url()),
            ]);
            let plain = PlainModel::live(model, provider, &credentials, &PriceTable::built_in()).unwrap();
            let Asked { ledger, answer } = plain.ask("Be brief.", "The sky?", pending()).await;
            assert_eq!(answer.unwrap(), "Blue.");
            assert_eq!(ledger.iter().map(|line| line.complete).collect::<Vec<_>>(), [false, true]);
            assert_eq!(ledger[1].usd, Some(Usd::from(usd)));
            assert!(server.served()[1].headers[header].to_str().unwrap().ends_with("made-up"));
        }
    }

    #[test]
    fn a_subscription_is_refused() {
        let subscription = credentials(&[("CLAUDE_CODE_OAUTH_TOKEN", "t")]);
        let refused =
            PlainModel::live("claude-haiku-4-5", Provider::Anthropic, &subscription, &PriceTable::built_in());
        assert!(refused.err().unwrap().to_string().contains("only Claude Code"));
    }
}
