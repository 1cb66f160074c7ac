//! A model that wants to write given texts, so that what it wants at each place is known.

use maskwright::{TokenId, Vocabulary, VocabularyOptions};
use maskwright_decode::measure::Prompter;
use maskwright_decode::{LanguageModel, Query, Result};

/// Tokens of more than one byte. Each ASCII byte is a token too, and the end token comes last.
const WORDS: [&str; 9] = ["{\"", "\":", " \"", "\",", "\"}", "active", "status", "name", "```"];
/// What a token gets when no script calls for it.
const FLOOR: f32 = 1e-7;

pub struct Scripted {
    vocabulary: Vocabulary,
    scripts: Vec<(String, f32)>,
}

impl Scripted {
    pub const END: TokenId = 128 + WORDS.len() as TokenId;

    /// Each script has a weight.
    pub fn new(scripts: &[(&str, f32)]) -> Self {
        let bytes = (0..128_u8).map(|byte| vec![byte]);
        let tokens =
            bytes.chain(WORDS.iter().chain(&["<end>"]).map(|word| word.as_bytes().to_vec()));
        let vocabulary =
            Vocabulary::from_bytes(tokens, &VocabularyOptions::new([Self::END])).unwrap();
        Self {
            vocabulary,
            scripts: scripts.iter().map(|&(text, weight)| (text.into(), weight)).collect(),
        }
    }

    /// Follows the scripts that match the longest tail of the output, so it recovers from a detour.
    fn logits(&self, tokens: &[TokenId]) -> Vec<f32> {
        let output = tokens.rsplit(|&token| token == Self::END).next().unwrap();
        let spell = |token: &TokenId| self.vocabulary.token_bytes(*token).unwrap();
        let text = String::from_utf8(output.iter().flat_map(spell).copied().collect()).unwrap();
        let mut weights = vec![FLOOR; self.vocabulary.size()];
        for tail in (0..=text.len()).map(|start| &text[start..]) {
            let mut is_matched = false;
            for (script, weight) in &self.scripts {
                let found = if tail == text {
                    script.starts_with(tail).then_some(0)
                } else {
                    script.rfind(tail)
                };
                let Some(start) = found else { continue };
                let rest = &script.as_bytes()[start + tail.len()..];
                let longest = (0..Self::END).rfind(|token| rest.starts_with(spell(token)));
                weights[longest.unwrap_or(Self::END) as usize] += weight;
                is_matched = true;
            }
            if is_matched {
                break;
            }
        }
        weights.iter().map(|weight| weight.ln()).collect()
    }
}

impl LanguageModel for Scripted {
    fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    fn forward(&self, batch: &mut [Query<'_>]) -> Result<Vec<Vec<f32>>> {
        let prefixes = batch.iter().flat_map(|query| {
            let tokens = query.tokens();
            (tokens.len() - query.rows()..tokens.len()).map(move |last| &tokens[..=last])
        });
        Ok(prefixes.map(|tokens| self.logits(tokens)).collect())
    }
}

/// Gives every prompt the same one token.
pub struct Deaf(pub TokenId);

impl Prompter for Deaf {
    fn chat(&self, _: &[&str]) -> Result<Vec<TokenId>> {
        Ok(vec![self.0])
    }

    fn text(&self, _: &str) -> Result<Vec<TokenId>> {
        Ok(vec![self.0])
    }
}
