//! A model with a token for each byte, which is all but sure to write what its prompt tells it to.

use maskwright::{TokenId, Vocabulary, VocabularyOptions};
use maskwright_chat::{Chat, ChatTemplate};
use maskwright_decode::{ChatModel, Error, LanguageModel, Query, Result};

/// Also the prompt's last token, so the output is what follows it.
pub const END: TokenId = 256;
/// In a script, the model fails here.
pub const FAULT: char = '\u{7}';

pub const TEMPLATE: &str = r#"{% if tools %}<tools>{{ tools | tojson }}</tools>{% endif %}
{%- for m in messages %}<{{ m.role }}>{{ m.content }}
{%- for call in m.tool_calls or [] %}{{ '\n' if not loop.first }}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<end>{% endfor %}{% if add_generation_prompt %}<assistant>{% endif %}"#;

pub struct Scripted {
    vocabulary: Vocabulary,
    template: Option<ChatTemplate>,
}

impl Scripted {
    pub fn new(template: Option<&str>) -> Self {
        let tokens = (0..=u8::MAX).map(|byte| vec![byte]).chain([b"<end>".to_vec()]);
        let vocabulary = Vocabulary::from_bytes(tokens, &VocabularyOptions::new([END])).unwrap();
        Self {
            vocabulary,
            template: template.map(|source| ChatTemplate::new(source).token("eos_token", "<end>")),
        }
    }

    /// The script is the prompt's last text between « and ». The model wants its next byte, by
    /// position, so it stays in step after the mask has overruled it.
    fn logits_after(tokens: &[TokenId]) -> Result<Vec<f32>> {
        let prompt_end = tokens.iter().position(|&token| token == END).unwrap_or(tokens.len());
        let prompt = Vec::from_iter(tokens[..prompt_end].iter().map(|&token| token as u8));
        let prompt = String::from_utf8_lossy(&prompt);
        let script = prompt.rsplit_once('«').and_then(|(_, rest)| rest.split_once('»'));
        let script = script.map_or("", |(script, _)| script).as_bytes();
        let wanted = script.get(tokens.len().saturating_sub(prompt_end + 1));
        if wanted == Some(&(FAULT as u8)) {
            return Err(Error::model("the script says to fail"));
        }
        let mut logits = vec![0.0; END as usize + 1];
        logits[wanted.map_or(END as usize, |&byte| byte.into())] = 30.0;
        Ok(logits)
    }
}

impl LanguageModel for Scripted {
    fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    fn forward(&self, batch: &mut [Query<'_>]) -> Result<Vec<Vec<f32>>> {
        let mut rows = Vec::new();
        for query in batch {
            let length = query.tokens().len();
            for end in length - query.rows() + 1..=length {
                rows.push(Self::logits_after(&query.tokens()[..end])?);
            }
            query.set_cache(());
        }
        Ok(rows)
    }

    fn context_length(&self) -> Option<usize> {
        Some(4096)
    }
}

impl ChatModel for Scripted {
    fn template(&self) -> Option<&ChatTemplate> {
        self.template.as_ref()
    }

    fn encode_chat(&self, chat: &Chat) -> Result<Vec<TokenId>> {
        let template = self.template.as_ref().ok_or_else(|| Error::model("no template"))?;
        self.encode_prompt(&template.render(chat).map_err(Error::model)?)
    }

    fn encode_prompt(&self, text: &str) -> Result<Vec<TokenId>> {
        Ok(text.bytes().map(TokenId::from).chain([END]).collect())
    }
}
