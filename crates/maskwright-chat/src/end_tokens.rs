//! The tokens that end a turn in a GGUF file, whose metadata often names only one of them.

use maskwright::TokenId;

/// llama.cpp ends a turn on these wherever they exist, so files are made and tested with that.
const END_OF_TURN: [&str; 23] = [
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|im_end|>",
    "<|ifm|im_end|>",
    "<|eot|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|end|>",
    "<|return|>",
    "<|call|>",
    "<|calls|>",
    "<|flush|>",
    "<eos>",
    "<end_of_turn>",
    "<end_of_utterance>",
    "<turn|>",
    "<|tool_response>",
    "<EOT>",
    "▁<EOT>",
    "[EOT]",
    "[EOS]",
    "[e~[",
    "<｜end▁of▁sentence｜>",
];

/// The ids of the tokens that end a turn by their names alone, given every token's name in order.
///
/// ```
/// assert_eq!(maskwright_chat::end_of_turn_tokens(&["a", "<|end|>"]), [1]);
/// // In a model that writes in channels, `<|end|>` only closes one of them.
/// assert_eq!(maskwright_chat::end_of_turn_tokens(&["<|call|>", "<|end|>", "<|return|>"]), [0, 2]);
/// ```
pub fn end_of_turn_tokens(names: &[&str]) -> Vec<TokenId> {
    let found = (0..).zip(names).filter(|(_, name)| END_OF_TURN.contains(name));
    let found = Vec::from_iter(found.map(|(id, name)| (id, *name)));
    let has_one_of = |wanted: [&str; 2]| found.iter().any(|(_, name)| wanted.contains(name));
    let has_channels =
        has_one_of(["<|call|>", "<|calls|>"]) && has_one_of(["<|return|>", "<|flush|>"]);
    let ends = found.iter().filter(|(_, name)| !(has_channels && *name == "<|end|>"));
    ends.map(|(id, _)| *id).collect()
}
