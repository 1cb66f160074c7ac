"""Writes `reference/`: tiny random models, and what `transformers` computes for them.

The Rust tests compare with these files, so that they need no torch. To write them again:

    pip install torch transformers accelerate gguf sentencepiece
    python crates/maskwright-model/tests/make_reference.py
"""

import io
import json
import shutil
from pathlib import Path
from typing import Any

import gguf
import sentencepiece
import tokenizers
import torch
import transformers

FOLDER = Path(__file__).parent / "reference"
REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = "The other tokens, then: 12345 + 67 isn't “naïve”.\n\n  Is it?"
TRAINING = ["The other tokens are in the text, then 123 and 12345 and 67 are, isn't it?"] * 20
SHAPE = {
    "vocab_size": 300,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 600,
    "tie_word_embeddings": True,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": None,
}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
FAMILIES: dict[str, dict[str, Any]] = {
    "llama": {"rope_parameters": LLAMA3_ROPE, "attention_bias": True, "mlp_bias": True},
    "mistral": {"sliding_window": 5, "tie_word_embeddings": False},
    "qwen2": {"use_sliding_window": True, "sliding_window": 7, "max_window_layers": 1},
    "qwen3": {
        "head_dim": 16,
        "rope_parameters": {"rope_type": "linear", "rope_theta": 1000.0, "factor": 2.0},
    },
}


def random_model(family: str, **settings: Any) -> Any:
    config = transformers.AutoConfig.for_model(family, **(SHAPE | settings))
    model = transformers.AutoModelForCausalLM.from_config(config)
    # The usual initialisation leaves biases zero and attention flat, which would hide mistakes.
    for name, parameter in model.named_parameters():
        parameter.data.normal_(1.0 if "norm" in name else 0.0, 0.25)
    return model


def record(model: Any, text: str, tokens: list[int], stride: int = 23) -> dict[str, Any]:
    with torch.no_grad():
        logits = model.eval()(torch.tensor([tokens])).logits[0, :, ::stride]
    rows = [[round(logit, 4) for logit in row] for row in logits.tolist()]
    return {"text": text, "tokens": tokens, "stride": stride, "logits": rows}


def load(path: Path | str, **options: Any) -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(path, dtype=torch.float32, **options)


def byte_level_tokenizer() -> Any:
    """Qwen2's pipeline, with a few merges."""
    tokenizer = transformers.Qwen2Tokenizer().backend_tokenizer
    fresh = tokenizers.Tokenizer(tokenizers.models.BPE())
    for stage in ["normalizer", "pre_tokenizer", "decoder"]:
        setattr(fresh, stage, getattr(tokenizer, stage))
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=280,
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    fresh.train_from_iterator(TRAINING, trainer)
    return fresh


def write_folder(family: str, tokenizer: Any) -> dict[str, Any]:
    path = FOLDER / family
    model = random_model(family, **FAMILIES[family])
    model = model.to(torch.float16 if family == "qwen2" else torch.bfloat16)
    model.save_pretrained(path, max_shard_size="40KB" if family == "mistral" else "1GB")
    tokenizer.save(str(path / "tokenizer.json"), pretty=False)
    return record(load(path), TEXT, tokenizer.encode(TEXT).ids)


def add_byte_level(writer: Any, tokenizer: Any) -> list[int]:
    model = json.loads(tokenizer.to_str())["model"]
    tokens = sorted(model["vocab"], key=model["vocab"].get)
    padding = [f"[PAD{index}]" for index in range(len(tokens), 300)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen2")
    writer.add_token_list(tokens + padding)
    writer.add_token_types([3] * 3 + [1] * (len(tokens) - 3) + [5] * len(padding))
    writer.add_token_merges([" ".join(pair) for pair in model["merges"]])
    return list(tokenizer.encode(TEXT).ids)


def add_sentence_piece(writer: Any) -> list[int]:
    trained = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TRAINING),
        model_writer=trained,
        model_type="bpe",
        vocab_size=300,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    pieces = sentencepiece.SentencePieceProcessor(model_proto=trained.getvalue())
    writer.add_tokenizer_model("llama")
    writer.add_token_list([pieces.id_to_piece(index) for index in range(300)])
    writer.add_token_scores([pieces.get_score(index) for index in range(300)])
    writer.add_token_types([2, 3, 3] + [6] * 256 + [1] * 41)
    return list(pieces.encode(TEXT, add_bos=True))


def write_gguf(family: str, kind: str, tokenizer: Any) -> dict[str, Any]:
    """The reference is what `transformers` reads back from the file."""
    path = FOLDER / f"{family}-{kind.lower()}.gguf"
    head_width = 128 if family == "qwen3" else 8
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1} if family == "qwen3" else {}
    model = random_model(family, head_dim=head_width, **heads)
    config = model.config
    writer = gguf.GGUFWriter(path, family)
    writer.add_name(family)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(head_width)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(2000.0)
    writer.add_vocab_size(300)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    tokens = add_sentence_piece(writer) if family == "llama" else add_byte_level(writer, tokenizer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.upper()], config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        stored = gguf.GGMLQuantizationType[kind if parameter.dim() == 2 else "F32"]
        data = gguf.quantize(parameter.detach().numpy(), stored)
        writer.add_tensor(names.get_name(name, (".weight", ".bias")), data, raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return record(load(FOLDER, gguf_file=path.name), TEXT, tokens)


def real_model() -> dict[str, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(REAL_MODEL)
    chat = [{"role": "user", "content": TEXT}]
    text = tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
    return record(load(REAL_MODEL), TEXT, tokenizer.encode(text, add_special_tokens=False), 4099)


def main() -> None:
    torch.manual_seed(0)
    shutil.rmtree(FOLDER, ignore_errors=True)
    tokenizer = byte_level_tokenizer()
    expected = {family: write_folder(family, tokenizer) for family in FAMILIES}
    for family, kind in [("llama", "Q8_0"), ("qwen2", "F16"), ("qwen3", "Q4_0")]:
        expected[f"{family}-{kind.lower()}.gguf"] = write_gguf(family, kind, tokenizer)
    expected[REAL_MODEL] = real_model()
    (FOLDER / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
