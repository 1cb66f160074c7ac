"""Measures the figures in docs/decoding.md, each beside its baseline in the same run.

Everything runs on one thread and is timed in CPU seconds, so other programs disturb it little.

cargo build --release
pip install psutil torch transformers
python crates/maskwright-cli/benchmarks/decoding.py {speed,fast-forward,methods,bias}

Set MASKWRIGHT to measure another build than target/release/maskwright.
"""

import argparse
import itertools
import json
import math
import os
import statistics
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import Any

import psutil  # type: ignore

ROOT = Path(__file__).resolve().parents[3]
COMMAND = os.environ.get("MASKWRIGHT", str(ROOT / "target/release/maskwright"))
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROUNDS = 3
STORY = "Write a long story about a lighthouse keeper."
TICKET = "Classify this ticket: My order arrived broken and I want my money back."
PERSON = "Ada Lovelace, born in London on 10 December 1815, wrote in English and French."
QUESTION = "What is the capital of France?"
ANSWERS = ["Paris", "Lyon", "The Hague"]
CHOICES = [f"--choice={answer}" for answer in ANSWERS]


def generate(*flags: str, model: str = SMALL) -> list[dict[str, Any]]:
    """The outputs, each with the CPU seconds that the command had used when it was printed."""
    command = [COMMAND, "generate", "--json", "--model", model, *flags]
    with psutil.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
        outputs = [json.loads(line) | {"cpu": sum(process.cpu_times())} for line in process.stdout]
    # Status 3 is for an output that the token limit ended, which costs the same to make.
    if process.returncode not in (0, 3):
        raise SystemExit(f"{command} failed")
    return outputs


def rate(*flags: str) -> tuple[float, int]:
    """Tokens a second, and their number. The first output's time includes loading."""
    outputs = generate(*flags, "--method=mask", "--temperature=0", f"-n{ROUNDS + 1}")
    seconds = [later["cpu"] - earlier["cpu"] for earlier, later in itertools.pairwise(outputs)]
    tokens = len(outputs[0]["tokens"])
    return tokens / statistics.median(seconds), tokens


def print_rates(rates: dict[str, float], baseline: str) -> None:
    for name, value in rates.items():
        print(f"{name:32}{value:7.1f} tokens/s{value / rates[baseline]:7.2f} x")


def peer(dtype: str, prompt: str) -> tuple[Any, Any, list[int]]:
    import transformers

    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(SMALL)
    chat = [{"role": "user", "content": prompt}]
    tokens = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
    return transformers.AutoModelForCausalLM.from_pretrained(SMALL, dtype=dtype), tokenizer, tokens


def peer_rate(model: Any, prompt: list[int], count: int) -> float:
    import torch

    def seconds(tokens: int) -> float:
        started = time.process_time()
        inputs = torch.tensor([prompt])
        model.generate(inputs, do_sample=False, min_new_tokens=tokens, max_new_tokens=tokens)
        return time.process_time() - started

    reading = min(seconds(1), seconds(1))
    return count / (statistics.median(seconds(count + 1) for _ in range(ROUNDS)) - reading)


def speed() -> None:
    rates = {}
    for dtype in ["float32", "bfloat16"]:
        model, _, prompt = peer(dtype, STORY)
        rates[f"transformers, {dtype}"] = peer_rate(model, prompt, 32)
    for precision in ["f32", "q8"]:
        rates[precision], _ = rate(STORY, "--max-tokens=32", f"--precision={precision}")
    print_rates(rates, "transformers, float32")


def fast_forward() -> None:
    schema = json.loads((ROOT / "examples/ticket.json").read_text())
    prompt = [f"{TICKET}\n{json.dumps(schema)}", "--hide-grammar", "--precision=f32"]
    constrained = [*prompt, "--schema=examples/ticket.json", "--whitespace=compact"]
    rates = {}
    rates["constrained"], length = rate(*constrained)
    rates["constrained, --no-fast-forward"], _ = rate(*constrained, "--no-fast-forward")
    rates["unconstrained"], _ = rate(*prompt, f"--max-tokens={length}")
    print_rates(rates, "unconstrained")


def methods(names: list[str], model: str) -> None:
    """The mean cost of a first output, less that of loading the model and reading the prompt."""
    task = [PERSON, "--schema=examples/person.json"]
    reading = generate(*task, "--max-tokens=1", "--no-budget", model=model)[0]["cpu"]
    baseline = math.nan
    for method in ["mask", *names]:
        flags = [*task, "--max-tokens=128", f"--method={method}"]
        outputs = [generate(*flags, f"--seed={seed}", model=model)[0] for seed in range(2)]
        seconds = statistics.mean(output["cpu"] for output in outputs) - reading
        calls = statistics.mean(output["statistics"]["model_calls"] for output in outputs)
        baseline = seconds if method == "mask" else baseline
        exact = sum(output["exact"] for output in outputs)
        cost = f"{seconds:6.2f} s{seconds / baseline:6.1f} x{calls:6.0f} passes"
        print(f"{method:20}{cost}, {exact} exact")


def bias() -> None:
    """Enumerates every tokenisation of each answer with `transformers`."""
    import torch

    model, tokenizer, prompt = peer("float32", QUESTION)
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
    for method, count in [("exact", 2000), ("asap", 2000), ("smc", 200)]:
        flags = [f"--method={method}", f"-n{count}", "--seed=0", "--no-fast-forward"]
        outputs = generate(QUESTION, "--hide-grammar", *CHOICES, *flags)
        counts = Counter(output["text"] for output in outputs)
        show(f"{method}, {count} samples", {answer: counts[answer] for answer in ANSWERS})


def main() -> None:
    others = ["auto", "speculative", "beam", "smc", "draft", "repair", "asap", "exact"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["speed", "fast-forward", "methods", "bias"])
    parser.add_argument("--methods", nargs="+", choices=others, default=others)
    parser.add_argument("--model", default=SMALL, help="the model for `methods`")
    arguments = parser.parse_args()
    os.environ.update(RAYON_NUM_THREADS="1", OMP_NUM_THREADS="1")
    if arguments.benchmark == "methods":
        methods(arguments.methods, arguments.model)
    else:
        {"speed": speed, "fast-forward": fast_forward, "bias": bias}[arguments.benchmark]()


if __name__ == "__main__":
    main()
