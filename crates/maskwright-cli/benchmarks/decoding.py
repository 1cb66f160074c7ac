"""Measures the figures in docs/decoding.md, each beside its baseline in the same run.

cargo build --release
pip install torch transformers
python crates/maskwright-cli/benchmarks/decoding.py {speed,fast-forward,methods,bias}
"""

import argparse
import json
import math
import statistics
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import Any

import torch
import transformers

ROOT = Path(__file__).resolve().parents[3]
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGE = "HuggingFaceTB/SmolLM2-360M-Instruct"
ROUNDS = 5
STORY = "Write a long story about a lighthouse keeper."
TICKET = "Classify this ticket: My order arrived broken and I want my money back."
PERSON = "Ada Lovelace, born in London on 10 December 1815, wrote in English and French."
QUESTION = "What is the capital of France?"
ANSWERS = ["Paris", "Lyon", "The Hague"]
CHOICES = [f"--choice={answer}" for answer in ANSWERS]


def generate(*flags: str, model: str = SMALL) -> list[dict[str, Any]]:
    command = [str(ROOT / "target/release/maskwright"), "generate", "--json", "--model", model]
    printed = subprocess.run([*command, *flags], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    return [json.loads(line) for line in printed.stdout.splitlines()]


def rate(*flags: str) -> float:
    """Tokens a second, after the prompt has been read."""
    (output,) = generate(*flags)
    return float(len(output["tokens"]) / output["statistics"]["seconds"])


def print_rates(rounds: list[dict[str, float]], baseline: str) -> None:
    medians = {name: statistics.median(rates[name] for rates in rounds) for name in rounds[0]}
    for name, median in medians.items():
        print(f"{name:32}{median:7.1f} tokens/s{median / medians[baseline]:7.2f} x")


def peer(dtype: torch.dtype, prompt: str) -> tuple[Any, Any, list[int]]:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(SMALL)
    chat = [{"role": "user", "content": prompt}]
    tokens = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
    return transformers.AutoModelForCausalLM.from_pretrained(SMALL, dtype=dtype), tokenizer, tokens


def peer_rate(model: Any, prompt: list[int], count: int) -> float:
    def seconds(tokens: int) -> float:
        started = time.perf_counter()
        inputs = torch.tensor([prompt])
        model.generate(inputs, do_sample=False, min_new_tokens=tokens, max_new_tokens=tokens)
        return time.perf_counter() - started

    reading = min(seconds(1), seconds(1))
    return count / (seconds(count + 1) - reading)


def speed() -> None:
    peers = {dtype: peer(dtype, STORY) for dtype in [torch.float32, torch.bfloat16]}
    rounds = []
    for _ in range(ROUNDS):
        rates = {
            f"transformers, {dtype}": peer_rate(model, prompt, 64)
            for dtype, (model, _, prompt) in peers.items()
        }
        for precision in ["f32", "q8"]:
            rates[precision] = rate(STORY, "--max-tokens=64", f"--precision={precision}")
        rounds.append(rates)
    print_rates(rounds, f"transformers, {torch.float32}")


def fast_forward() -> None:
    schema = json.loads((ROOT / "examples/ticket.json").read_text())
    prompt = [f"{TICKET}\n{json.dumps(schema)}", "--hide-grammar", "--precision=f32"]
    constrained = [*prompt, "--schema=examples/ticket.json", "--whitespace=compact"]
    length = len(generate(*constrained)[0]["tokens"])
    runs = {
        "unconstrained": [*prompt, f"--max-tokens={length}"],
        "constrained, --no-fast-forward": [*constrained, "--no-fast-forward"],
        "constrained": constrained,
    }
    rounds = [{name: rate(*flags) for name, flags in runs.items()} for _ in range(ROUNDS)]
    print_rates(rounds, "unconstrained")


def methods(names: list[str]) -> None:
    """The mean cost of a first output, on the default model."""
    task = [PERSON, "--schema=examples/person.json", "--max-tokens=128"]
    baseline = math.nan
    for name in ["mask", *names]:
        method, _, draft_model = name.partition("+")
        flags = [*task, f"--method={method}", *([f"--draft-model={SMALL}"] if draft_model else [])]
        outputs = [generate(*flags, f"--seed={seed}", model=LARGE)[0] for seed in range(3)]
        seconds, calls = (
            statistics.mean(output["statistics"][key] for output in outputs)
            for key in ["seconds", "model_calls"]
        )
        baseline = seconds if name == "mask" else baseline
        exact = sum(output["exact"] for output in outputs)
        cost = f"{seconds:6.2f} s{seconds / baseline:6.1f} x{calls:6.0f} passes"
        print(f"{name:20}{cost}, {exact} exact")


def bias() -> None:
    """Enumerates every tokenisation of each answer with `transformers`."""
    model, tokenizer, prompt = peer(torch.float32, QUESTION)
    texts = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
    joint = dict.fromkeys(ANSWERS, 0.0)
    masked = dict.fromkeys(ANSWERS, 0.0)

    def visit(tokens: list[int], text: str, chance: float, masked_chance: float) -> None:
        if max(chance, masked_chance) < 1e-9:
            return
        with torch.no_grad():
            logits = model(torch.tensor([prompt + tokens]), logits_to_keep=1).logits[0, -1]
        chances = logits.double().softmax(-1).tolist()
        if text in ANSWERS:
            joint[text] += chance * chances[tokenizer.eos_token_id]
            masked[text] += masked_chance
            return
        rests = [answer.removeprefix(text) for answer in ANSWERS if answer.startswith(text)]
        pieces = {rest[:end] for rest in rests for end in range(1, len(rest) + 1)}
        allowed = [token for token, piece in enumerate(texts) if piece in pieces]
        total = sum(chances[token] for token in allowed)
        for token in allowed:
            step = chances[token]
            visit(
                [*tokens, token], text + texts[token], chance * step, masked_chance * step / total
            )

    def show(name: str, weights: dict[str, float]) -> None:
        shares = [weights[answer] / sum(weights.values()) for answer in ANSWERS]
        truth = [joint[answer] / sum(joint.values()) for answer in ANSWERS]
        distance = sum(abs(share - true) for share, true in zip(shares, truth, strict=True)) / 2
        cells = "".join(f"{share:11.4f}" for share in shares)
        print(f"{name:28}{cells}   total variation {distance:.4f}")

    visit([], "", 1.0, 1.0)
    print(f"P(valid) = {sum(joint.values()):.3e}; {ANSWERS}")
    show("conditional, enumerated", joint)
    show("mask, enumerated", masked)
    for method, count in [("exact", 2000), ("asap", 2000), ("smc", 200), ("mask", 200)]:
        flags = [f"--method={method}", f"-n{count}", "--seed=0", "--no-fast-forward"]
        outputs = generate(QUESTION, "--hide-grammar", *CHOICES, *flags)
        counts = Counter(output["text"] for output in outputs)
        show(f"{method}, {count} samples", {answer: counts[answer] for answer in ANSWERS})


def main() -> None:
    others = ["speculative", "speculative+model", "beam", "smc", "draft", "repair", "asap", "exact"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["speed", "fast-forward", "methods", "bias"])
    parser.add_argument("--methods", nargs="+", choices=others, default=others)
    arguments = parser.parse_args()
    if arguments.benchmark == "methods":
        methods(arguments.methods)
    else:
        {"speed": speed, "fast-forward": fast_forward, "bias": bias}[arguments.benchmark]()


if __name__ == "__main__":
    main()
