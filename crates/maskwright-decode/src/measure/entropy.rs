//! A regular grammar's entropy and its maximum-entropy distribution. No model is involved.
//!
//! Paths are counted over bytes, since paths over tokens would count tokenisations.

use std::collections::BTreeMap;

use maskwright::{ByteAutomaton, Grammar};
use serde::Serialize;

use super::estimate::{number, percent, probability};
use super::report::{Axis, Plot, quoted};
use super::spectrum::{Graph, components, perron, restricted};
use super::walk::stream;
use super::{Document, Estimate, Report, require};
use crate::Result;
use crate::log_space::{draw, log_sum};

const MAX_STATES: usize = 20_000;
/// The most entries in the table of counts, which has one for each state and length.
const MAX_COUNTS: usize = 20_000_000;
const MAX_SAMPLE_BYTES: usize = 1 << 30;
const SHOWN_STATES: usize = 12;

/// Counts and samples the texts of a regex or a choice.
#[derive(Clone, Debug)]
pub struct MaxEntropy {
    automaton: ByteAutomaton,
    /// The automaton, with the logarithm of the number of bytes on each edge.
    graph: Graph,
}

/// What a regular grammar allows, whatever the model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Entropy {
    /// The growth rate of the number of texts, in nats a byte. It is 0 for a finite language.
    pub entropy: Estimate,
    /// The entropy of choosing evenly among the bytes that stay in the fastest-growing component,
    /// as masking a uniform model does.
    pub masked_uniform_entropy: f64,
    /// The logarithm of the number of texts of each length in bytes, from 0 on.
    pub log_counts: Vec<f64>,
    /// The Parry chain, which long uniform texts follow, at each state of that component.
    pub chain: Vec<NextBytes>,
    /// Texts of the last length, each as likely as any other.
    pub samples: Vec<String>,
}

/// One state of the Parry chain.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NextBytes {
    /// A shortest text that leads to the state.
    pub after: String,
    /// Each byte that can follow, with its probability.
    pub next: Vec<(u8, f64)>,
}

impl MaxEntropy {
    /// Writes the grammar's automaton out. It fails unless the grammar is a regex or a choice.
    pub fn new(grammar: &Grammar) -> Result<Self> {
        let automaton = grammar.byte_automaton(MAX_STATES)?;
        let merged = |state| {
            let mut bytes = BTreeMap::<_, f64>::new();
            automaton.edges(state).iter().for_each(|edge| *bytes.entry(edge.1).or_default() += 1.0);
            bytes.into_iter().map(|(to, count)| (to, count.ln())).collect()
        };
        Ok(Self { graph: (0..automaton.states()).map(merged).collect(), automaton })
    }

    /// Draws `count` texts of `length` bytes, each such text as likely as any other.
    pub fn sample(&self, length: usize, count: usize, seed: u64) -> Result<Vec<String>> {
        let counts = self.log_counts(length)?;
        let fits = count.saturating_mul(length + size_of::<String>()) <= MAX_SAMPLE_BYTES;
        require(fits, "so many texts would fill over 1 GiB; draw fewer, with several seeds")?;
        let message = format!("the grammar has no text of {length} bytes");
        require(count == 0 || counts[length][0].is_finite(), &message)?;
        let text = |index| {
            let (mut rng, mut state, mut bytes) = (stream(seed, index), 0, Vec::new());
            for left in counts[..length].iter().rev() {
                let edges = self.automaton.edges(state);
                let edge = draw(edges.iter().map(|edge| left[edge.1]), &mut rng).unwrap_or(0);
                bytes.push(edges[edge].0);
                state = edges[edge].1;
            }
            String::from_utf8_lossy(&bytes).into_owned()
        };
        Ok((0..count).map(text).collect())
    }

    /// The entropy, the counts up to `length` bytes, and `samples` texts of that length.
    pub fn measure(&self, length: usize, samples: usize, seed: u64) -> Result<Entropy> {
        let mut report = Entropy {
            entropy: Estimate::exact(0.0),
            masked_uniform_entropy: 0.0,
            log_counts: self.log_counts(length)?.iter().map(|counts| counts[0]).collect(),
            chain: Vec::new(),
            samples: self.sample(length, samples, seed)?,
        };
        let solved = components(&self.graph).into_iter().map(|states| {
            let inside = restricted(&self.graph, &states);
            (perron(&inside), inside, states)
        });
        let fastest = solved.max_by(|left, right| left.0.0.value.total_cmp(&right.0.0.value));
        if let Some(((entropy, vector), inside, states)) = fastest {
            let names = shortest_texts(&self.automaton);
            let state = |(&state, own): (&usize, &f64)| {
                let chance = |&(byte, to): &(u8, usize)| {
                    Some((
                        byte,
                        (vector[states.binary_search(&to).ok()?] - own - entropy.value).exp(),
                    ))
                };
                let next = self.automaton.edges(state).iter().filter_map(chance).collect();
                NextBytes { after: String::from_utf8_lossy(&names[state]).into_owned(), next }
            };
            report.chain = states.iter().zip(&vector).map(state).collect();
            (report.entropy, report.masked_uniform_entropy) =
                (entropy, even_choice_entropy(&inside));
        }
        Ok(report)
    }

    /// The first length from `bytes` on that some text has, or else the length of the longest.
    pub fn length_near(&self, bytes: usize) -> usize {
        let (mut counts, mut nearest) = (self.endings(), 0);
        for length in 0.. {
            if counts[0].is_finite() {
                nearest = length;
            }
            if nearest >= bytes || counts.iter().all(|count| count.is_infinite()) {
                break;
            }
            counts = self.longer(&counts);
        }
        nearest
    }

    /// The logarithm of the number of texts, if it is finite.
    pub(super) fn log_size(&self) -> Option<f64> {
        if !components(&self.graph).is_empty() {
            return None;
        }
        let (mut counts, mut total) = (self.endings(), f64::NEG_INFINITY);
        while counts.iter().any(|count| count.is_finite()) {
            total = log_sum([total, counts[0]].into_iter());
            counts = self.longer(&counts);
        }
        Some(total)
    }

    /// For each length up to `length`, the logarithm of the number of endings from each state.
    fn log_counts(&self, length: usize) -> Result<Vec<Vec<f64>>> {
        let longest = MAX_COUNTS / self.graph.len().max(20);
        require(
            length <= longest,
            &format!("this grammar's texts are counted up to {longest} bytes"),
        )?;
        let rows = std::iter::successors(Some(self.endings()), |last| Some(self.longer(last)));
        Ok(rows.take(length + 1).collect())
    }

    fn endings(&self) -> Vec<f64> {
        (0..self.graph.len())
            .map(|state| f64::from(self.automaton.is_accepting(state)).ln())
            .collect()
    }

    fn longer(&self, counts: &[f64]) -> Vec<f64> {
        let through = |&(to, bytes): &(usize, f64)| bytes + counts[to];
        self.graph.iter().map(|edges| log_sum(edges.iter().map(through))).collect()
    }
}

/// The long-run entropy of the chain that gives each byte of a state the same chance.
fn even_choice_entropy(component: &Graph) -> f64 {
    let choices: Vec<_> =
        component.iter().map(|edges| log_sum(edges.iter().map(|edge| edge.1))).collect();
    let mut reversed = vec![Vec::new(); component.len()];
    for (from, edges) in component.iter().enumerate() {
        edges.iter().for_each(|&(to, bytes)| reversed[to].push((from, bytes - choices[from])));
    }
    let (_, visits) = perron(&reversed);
    let total = log_sum(visits.iter().copied());
    visits.iter().zip(&choices).map(|(visits, choices)| (visits - total).exp() * choices).sum()
}

/// States are numbered in breadth-first order, so the first edge into each lies on a shortest path.
fn shortest_texts(automaton: &ByteAutomaton) -> Vec<Vec<u8>> {
    let mut texts = vec![Vec::new()];
    for state in 0..automaton.states() {
        for &(byte, to) in automaton.edges(state) {
            if to == texts.len() {
                texts.push([&texts[state][..], &[byte]].concat());
            }
        }
    }
    texts
}

impl NextBytes {
    /// Runs of neighbouring bytes that have one probability, as in `a-z 3.8% each`.
    fn summary(&self) -> String {
        let runs = self
            .next
            .chunk_by(|left, right| left.0 + 1 == right.0 && (left.1 - right.1).abs() < 1e-9);
        let run = |run: &[(u8, f64)]| match run {
            [(first, chance), .., (last, _)] => {
                format!(
                    "{}-{} {} each",
                    first.escape_ascii(),
                    last.escape_ascii(),
                    percent(*chance)
                )
            }
            _ => format!("{} {}", run[0].0.escape_ascii(), percent(run[0].1)),
        };
        runs.map(run).collect::<Vec<_>>().join(", ")
    }
}

impl Report for Entropy {
    fn document(&self) -> Document {
        let mut document = Document::new("Maximum entropy");
        document.lead(match self.chain.is_empty() {
            true => "The language is finite, so its entropy is 0 nats a byte.".to_owned(),
            false => format!(
                "The grammar's entropy is {} nats a byte. Masking a uniform model reaches {}.",
                self.entropy,
                number(self.masked_uniform_entropy)
            ),
        });
        let states = self.chain.iter().take(SHOWN_STATES);
        document.table(
            ["after", "the next byte of a long uniform text"],
            states.map(|state| [quoted(&state.after), state.summary()]),
        );
        if let Some(&last) = self.log_counts.last() {
            let count =
                if last < 20.0 { last.exp().round().to_string() } else { probability(last) };
            document.text(format!("It has {count} texts of {} bytes.", self.log_counts.len() - 1));
        }
        document.table(["uniform samples"], self.samples.iter().map(|text| [text.clone()]));
        let counts =
            self.log_counts.iter().enumerate().step_by(self.log_counts.len().div_ceil(100));
        let points = counts.map(|(length, &count)| (length as f64, Estimate::exact(count)));
        document.plot(
            Plot::new("Texts of each length", Axis::Linear("bytes"), "log count").with("", points),
        );
        document
    }
}
