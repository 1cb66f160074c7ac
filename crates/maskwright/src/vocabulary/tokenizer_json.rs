//! Reads the bytes of every token from a Hugging Face `tokenizer.json`.
//!
//! A mask is only sound if a token means the same bytes wherever it stands, so
//! a tokenizer whose decoder looks at a token's neighbours is refused. The one
//! exception is the space that SentencePiece strips from the start of a whole
//! text: output continues a prompt, so there the space is real.

use serde_json::Value;

/// Ids are dense in practice; this stops a stray huge one from exhausting memory.
const MAX_TOKENS: u64 = 1 << 24;

/// Every token's bytes by id (empty where an id is unused), and the ids that are not text.
pub(crate) struct TokenTable {
    pub tokens: Vec<Vec<u8>>,
    pub special: Vec<u32>,
    /// The tokens from this id on were added after training.
    trained: usize,
}

/// Parses the text of a `tokenizer.json`. The error is a message for the user.
pub(crate) fn parse(json: &str) -> Result<TokenTable, String> {
    let root: Value = serde_json::from_str(json)
        .map_err(|error| format!("the tokenizer is not JSON: {error}"))?;
    let model = &root["model"];
    let entries = model_entries(model)?;
    let mut spelling = Spelling::default();
    spelling.add_decoder(&root["decoder"])?;

    let mut table = TokenTable { tokens: Vec::new(), special: Vec::new(), trained: 0 };
    for (id, name) in entries {
        if model["unk_token"] == name || model["unk_id"] == id {
            table.special.push(id);
        }
        table.set(id, spelling.bytes(name));
    }
    table.trained = table.tokens.len();
    for added in root["added_tokens"].as_array().into_iter().flatten() {
        let id = token_id(&added["id"])?;
        let name = added["content"].as_str().ok_or("an added token has no `content`")?;
        if added["special"] == true {
            table.special.push(id);
            table.set(id, name.as_bytes().to_vec());
        } else {
            table.set(id, spelling.bytes(name));
        }
    }
    table.special.sort_unstable();
    table.special.dedup();
    Ok(table)
}

impl TokenTable {
    /// Drops the added tokens that have no logit, such as an image marker in a text-only model.
    pub fn fit(&mut self, size: usize) {
        let kept = size.max(self.trained);
        self.tokens.truncate(kept);
        self.special.retain(|&id| (id as usize) < kept);
    }

    fn set(&mut self, id: u32, bytes: Vec<u8>) {
        let index = id as usize;
        if index >= self.tokens.len() {
            self.tokens.resize(index + 1, Vec::new());
        }
        self.tokens[index] = bytes;
    }
}

/// The ids and names in the tokenizer's model: a map for BPE, a scored list for Unigram.
fn model_entries(model: &Value) -> Result<Vec<(u32, &str)>, String> {
    if let Some(kind @ ("WordPiece" | "WordLevel")) = model["type"].as_str() {
        return Err(no_fixed_bytes(&format!("is a {kind} model")));
    }
    for affix in ["continuing_subword_prefix", "end_of_word_suffix"] {
        if model[affix].as_str().is_some_and(|text| !text.is_empty()) {
            return Err(no_fixed_bytes(&format!("marks words with `{affix}`")));
        }
    }
    match &model["vocab"] {
        Value::Object(ids) => {
            ids.iter().map(|(name, id)| Ok((token_id(id)?, name.as_str()))).collect()
        }
        Value::Array(pieces) => (0..)
            .zip(pieces)
            .map(|(id, piece)| match piece[0].as_str() {
                Some(name) => Ok((id, name)),
                None => Err(format!("`model.vocab[{id}]` is not a [piece, score] pair")),
            })
            .collect(),
        _ => Err("this is not a tokenizer.json: it has no `model.vocab`".into()),
    }
}

fn token_id(value: &Value) -> Result<u32, String> {
    match value.as_u64() {
        Some(id) if id < MAX_TOKENS => Ok(id as u32),
        _ => Err(format!("the token id {value} is not an integer below {MAX_TOKENS}")),
    }
}

fn no_fixed_bytes(reason: &str) -> String {
    format!(
        "this tokenizer {reason}, so its tokens have no fixed bytes; \
         byte-level BPE and SentencePiece tokenizers are supported"
    )
}

/// How the tokenizer's decoder turns one token's name into bytes.
#[derive(Default)]
struct Spelling {
    replacements: Vec<(String, String)>,
    byte_level: bool,
    byte_fallback: bool,
    /// The tokens have been joined, so later steps see the whole text.
    joined: bool,
}

impl Spelling {
    fn add_decoder(&mut self, decoder: &Value) -> Result<(), String> {
        let Some(kind) = decoder["type"].as_str() else {
            return Err(no_fixed_bytes("has no decoder"));
        };
        match kind {
            "Sequence" => {
                for step in decoder["decoders"].as_array().into_iter().flatten() {
                    self.add_decoder(step)?;
                }
            }
            "ByteLevel" => (self.byte_level, self.joined) = (true, true),
            "ByteFallback" => self.byte_fallback = true,
            "Fuse" => self.joined = true,
            "Strip" if self.joined => {}
            "Metaspace" => {
                let marker = decoder["replacement"].as_str().unwrap_or("▁");
                self.replacements.push((marker.into(), " ".into()));
            }
            "Replace" if !self.joined => {
                match (decoder["pattern"]["String"].as_str(), decoder["content"].as_str()) {
                    (Some(from), Some(to)) => self.replacements.push((from.into(), to.into())),
                    _ => return Err(no_fixed_bytes("decodes with a regex replacement")),
                }
            }
            _ => return Err(no_fixed_bytes(&format!("decodes with a {kind} step"))),
        }
        Ok(())
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        if self.byte_fallback
            && let Some(byte) = fallback_byte(name)
        {
            return vec![byte];
        }
        let text = self
            .replacements
            .iter()
            .fold(name.to_owned(), |text, (from, to)| text.replace(from, to));
        // Like the decoder, take a name with a character outside the alphabet as plain text.
        if self.byte_level
            && let Some(bytes) = text.chars().map(byte_level_byte).collect()
        {
            return bytes;
        }
        text.into_bytes()
    }
}

/// The byte that a SentencePiece name such as `<0x0A>` stands for.
fn fallback_byte(name: &str) -> Option<u8> {
    let digits = name.strip_prefix("<0x")?.strip_suffix('>').filter(|digits| digits.len() == 2)?;
    u8::from_str_radix(digits, 16).ok()
}

/// Byte-level BPE writes a visible Latin-1 byte as itself, and the others in order from U+0100.
fn byte_level_byte(character: char) -> Option<u8> {
    match u32::from(character) {
        code @ (0x21..=0x7E | 0xA1..=0xAC | 0xAE..=0xFF) => Some(code as u8),
        code @ 0x100..=0x120 => Some((code - 0x100) as u8),
        code @ 0x121..=0x142 => Some((code - 0x121 + 0x7F) as u8),
        0x143 => Some(0xAD),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(tokenizer: Value) -> String {
        parse(&tokenizer.to_string()).err().expect("the tokenizer is refused")
    }

    #[test]
    fn byte_level_tokens_may_hold_part_of_a_character() {
        let tokenizer = json!({
            "model": {"type": "BPE", "vocab": {"Ġa": 0, "Ċ": 1, "âĤ": 2, "Ń": 3}},
            "decoder": {"type": "ByteLevel"},
            "added_tokens": [
                {"id": 5, "content": "<|end|>", "special": true},
                {"id": 6, "content": "  ", "special": false},
            ],
        });
        let table = parse(&tokenizer.to_string()).unwrap();
        let expected: [&[u8]; 7] = [b" a", b"\n", b"\xE2\x82", b"\xAD", b"", b"<|end|>", b"  "];
        assert_eq!(table.tokens, expected);
        assert_eq!(table.special, [5]);
    }

    #[test]
    fn sentencepiece_keeps_its_leading_space_and_falls_back_to_bytes() {
        let tokenizer = json!({
            "model": {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0], ["▁é", -1], ["<0xF1>", -2]]},
            "decoder": {"type": "Sequence", "decoders": [
                {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
                {"type": "ByteFallback"},
                {"type": "Fuse"},
                {"type": "Strip", "content": " ", "start": 1, "stop": 0},
            ]},
        });
        let table = parse(&tokenizer.to_string()).unwrap();
        assert_eq!(table.tokens, [b"<unk>", " é".as_bytes(), b"\xF1"]);
        assert_eq!(table.special, [0]);
    }

    #[test]
    fn tokenizers_without_fixed_bytes_are_refused() {
        assert!(refusal(json!({"model": {"type": "WordPiece"}})).contains("WordPiece"));
        assert!(refusal(json!({"model": {"vocab": {}}})).contains("no decoder"));
        assert!(refusal(json!([1])).contains("model.vocab"));
        let huge = json!({"model": {"vocab": {"a": 1u64 << 40}}, "decoder": {"type": "ByteLevel"}});
        assert!(refusal(huge).contains("token id"));
    }
}
