//! A question to a model with no CLI in between, in each API's words.

use serde_json::{Value, json};

use crate::provider::Provider;

#[derive(Clone, Copy)]
pub struct PlainRequest<'a> {
    pub model: &'a str,
    pub system: &'a str,
    pub question: &'a str,
    pub most_tokens: u64,
    /// The name and the schema of a tool that the answer must be a call of.
    pub answer_tool: Option<(&'a str, &'a Value)>,
}

impl PlainRequest<'_> {
    pub fn body(self, provider: Provider) -> Value {
        let Self { model, system, question, most_tokens, answer_tool } = self;
        let asked = json!({ "role": "user", "content": question });
        let mut body = match provider {
            Provider::Anthropic => {
                json!({ "system": system, "messages": [asked], "max_tokens": most_tokens })
            }
            Provider::OpenAi => {
                json!({ "instructions": system, "input": [asked], "max_output_tokens": most_tokens, "store": false })
            }
            Provider::Chat => json!({
                "messages": [{ "role": "system", "content": system }, asked],
                "max_completion_tokens": most_tokens,
                "stream_options": { "include_usage": true },
            }),
        };
        if let Some((name, schema)) = answer_tool {
            let (tool, choice) = match provider {
                Provider::Anthropic => {
                    (json!({ "name": name, "input_schema": schema }), json!({ "type": "any" }))
                }
                Provider::OpenAi => (
                    json!({ "type": "function", "name": name, "parameters": schema, "strict": false }),
                    json!("required"),
                ),
                Provider::Chat => (
                    json!({ "type": "function", "function": { "name": name, "parameters": schema } }),
                    json!("required"),
                ),
            };
            body["tools"] = json!([tool]);
            body["tool_choice"] = choice;
        }
        body["model"] = model.into();
        // A proxy may end a connection that is silent for as long as a model thinks.
        body["stream"] = true.into();
        body
    }
}
