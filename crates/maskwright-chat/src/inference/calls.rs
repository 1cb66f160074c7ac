//! Finds the text around and between calls, by comparing a reply of one call with one of three.

use serde_json::{Value, json};

use super::arguments::{Spelling, two_strings};
use super::frame::{Frame, Markers};
use super::sample::{Call, IDS, NAMES, Sampler, TEXT};
use super::text::{
    ARGUMENTS, ID, INDEX, Joint, NAME, boundaries, first_marker, fixed_start, is_blank, is_fixed,
    joints, last_marker, with_placeholders,
};
use super::{Doubt, Outcome};

/// How calls are laid out: `open call separator call close`.
pub(super) struct Layout {
    /// What the template writes before `open`, which a model need not.
    leading_whitespace: String,
    open: String,
    call: String,
    /// There is none if a reply has one call at most.
    separator: Option<String>,
    /// The ways to end, the likeliest first.
    closings: Vec<String>,
    first_index: Option<u32>,
    id_length: Option<usize>,
    /// Around text that comes before the calls, where that is not bare.
    pub preamble: Option<Markers>,
}

/// Samples of marked calls, with a stand-in for each name, id and list of arguments.
struct Skeletons<'a> {
    sampler: &'a Sampler<'a>,
    frame: &'a Frame,
    spelling: &'a Spelling,
}

impl Skeletons<'_> {
    /// The texts before, between and after the arguments of `count` calls.
    fn gaps(&self, text: &str, count: usize) -> Option<Vec<String>> {
        let calls = Vec::from_iter((0..count).map(|place| Call::marked(place, two_strings())));
        let sample = self.sampler.after([self.sampler.message(text, &calls)]).ok()?;
        let mut body = self.frame.body(&sample).to_owned();
        for (name, id) in NAMES.iter().zip(IDS) {
            body = body.replace(name, NAME).replace(id, ID);
        }
        let gaps = Vec::from_iter(body.split(&self.spelling.of_two_strings).map(String::from));
        (gaps.len() == count + 1).then_some(gaps)
    }
}

impl Layout {
    pub fn of(sampler: &Sampler<'_>, frame: &Frame, spelling: &Spelling) -> Outcome<Self> {
        let skeletons = Skeletons { sampler, frame, spelling };
        let gaps = skeletons.gaps("", 1).ok_or_else(|| Doubt::new("it writes a call twice"))?;
        let (whole_head, whole_tail) = (&gaps[0], &gaps[1]);
        let (empty_text, whole_head) = split_empty_text(whole_head, frame);
        let mut head = whole_head.trim_start().to_owned();
        if !head.contains(NAME) {
            return Err(Doubt::new("it does not write a tool's name before its arguments"));
        }
        let Ending { tail, closings } = Ending::of(whole_tail, frame)?;
        let leading_whitespace = whole_head[..whole_head.len() - head.len()].to_owned();
        let plain_head = head.clone();

        let mut first_index = None;
        let between = skeletons.gaps("", 3).map(|gaps| {
            let mut between = gaps[1].clone();
            first_index = mark_index(&mut head, &mut between, &gaps[2]);
            between
        });
        let joint = match &between {
            Some(between) => joints(&head, between, tail)
                .into_iter()
                .min_by_key(|joint| (joint.separator.len(), usize::MAX - joint.after.len()))
                .ok_or_else(|| Doubt::new("it writes a second call unlike the first"))?,
            None => Joint { after: tail, separator: "", before: &head },
        };
        let close = &tail[joint.after.len()..];
        let mut closings = Vec::from_iter(closings.iter().map(|end| [close, end].concat()));
        // DeepSeek-R1's first template only closes a list of several calls.
        if let Some(gaps) = skeletons.gaps("", 2)
            && let Some(longer) = frame.before_end(&gaps[2]).trim_end().strip_prefix(joint.after)
            && !closings.iter().any(|known| known == longer)
        {
            closings.insert(0, longer.into());
        }
        Ok(Self {
            preamble: empty_text.or_else(|| preamble(&skeletons, &plain_head)),
            leading_whitespace,
            open: head[..head.len() - joint.before.len()].into(),
            call: [joint.before, ARGUMENTS, joint.after].concat(),
            separator: between.is_some().then(|| joint.separator.into()),
            closings,
            first_index,
            id_length: insists_on_id_length(sampler).then_some(IDS[0].len()),
        })
    }

    /// The fields of a tool format that say this.
    pub fn describe(&self, frame: &Frame) -> Outcome<Value> {
        let mut openings =
            vec![[&*self.leading_whitespace, &self.open].concat(), self.open.clone()];
        openings.dedup();
        let all = |texts: &[String]| Value::from_iter(texts.iter().map(|it| with_placeholders(it)));
        let mut format = json!({
            "triggers": all(self.trigger(frame)?.as_slice()),
            "open": all(&openings),
            "call": with_placeholders(&self.call),
            "close": all(&self.closings),
            "parallel": self.separator.is_some(),
        });
        if let Some(separator) = &self.separator {
            format["separator"] = with_placeholders(separator).into();
        }
        if let Some(first_index) = self.first_index {
            format["first_index"] = first_index.into();
        }
        if let Some(length) = self.id_length.filter(|_| self.call.contains(ID)) {
            format["id_length"] = length.into();
        }
        Ok(format)
    }

    /// The text that tells calls from an answer, and that an answer therefore cannot hold.
    fn trigger(&self, frame: &Frame) -> Outcome<Option<String>> {
        if !frame.text.open.is_empty() {
            // The answer has a marker of its own, so it is never mistaken.
            return Ok(None);
        }
        let start = [&*self.open, &self.call].concat();
        let start = fixed_start(&start);
        let is_taken = |text: &str| {
            frame.text.close.contains(text) || frame.end_token.as_deref() == Some(text)
        };
        let trigger = match first_marker(start) {
            Some(_) => boundaries(start)
                .map(|at| &start[..at])
                .find(|text| last_marker(text).is_some() && !is_taken(text))
                .unwrap_or(start),
            None => start
                .lines()
                .find(|line| line.contains(char::is_alphabetic))
                .map_or("", |line| &start[..start.find(line).unwrap_or(0) + line.len()]),
        };
        // To forbid a mere `[` would damage ordinary answers.
        if !trigger.contains(char::is_alphabetic) {
            return Err(Doubt::new("nothing tells its calls from other text"));
        }
        Ok(Some(trigger.into()))
    }
}

/// What follows the last arguments: a `tail` that is always written, and then one of `closings`.
struct Ending<'a> {
    tail: &'a str,
    closings: Vec<&'a str>,
}

impl<'a> Ending<'a> {
    fn of(whole: &'a str, frame: &Frame) -> Outcome<Self> {
        let before_end = frame.before_end(whole);
        let mut tail = before_end.trim_end();
        let mut closings = vec!["", &before_end[tail.len()..]];
        // Calls may have an end token of their own, such as `<|call|>`. Only the model's files
        // say whether a last marker is one, so the turn may end with it or before it.
        if before_end.len() == whole.len() {
            let marker = last_marker(tail).filter(|marker| !marker.starts_with("</"));
            if let Some(marker) = marker {
                tail = &tail[..tail.len() - marker.len()];
                closings = vec!["", marker];
            }
        }
        if tail.split_whitespace().count() > 24 {
            return Err(Doubt::new("it writes more after a call than a model would"));
        }
        closings.dedup();
        Ok(Self { tail, closings })
    }
}

/// Puts a stand-in where calls are numbered, and returns the first number. The text before the
/// second call's arguments then differs from the text before the `third`'s by a digit.
fn mark_index(head: &mut String, second: &mut String, third: &str) -> Option<u32> {
    let pairs = second.char_indices().zip(third.chars());
    let differences = Vec::from_iter(pairs.filter(|((_, one), other)| one != other));
    let mut first = None;
    for ((at, digit), _) in differences.into_iter().rev() {
        first = digit.to_digit(10)?.checked_sub(1);
        let in_head = format!("{}{}", first?, &second[at + 1..]);
        let head_at = head.strip_suffix(&in_head)?.len();
        head.replace_range(head_at..=head_at, INDEX);
        second.replace_range(at..=at, INDEX);
    }
    first
}

fn insists_on_id_length(sampler: &Sampler<'_>) -> bool {
    let call = Call { id: "call_1", ..Call::marked(0, two_strings()) };
    !sampler.calls(std::slice::from_ref(&call)).is_ok_and(|sample| sample.contains(call.id))
}

/// Some templates write the markers of a text before their calls even when it is empty. Returns
/// those markers, and the rest of the `head`.
fn split_empty_text<'a>(head: &'a str, frame: &Frame) -> (Option<Markers>, &'a str) {
    let Markers { open, close } = &frame.text;
    let after_open = head.strip_prefix(open).filter(|_| !open.is_empty());
    // The closing of a thought includes the header of the next part, if parts have headers.
    let mut closings = frame.thought.iter().map(|thought| &thought.close).chain([close]);
    let found = closings.find_map(|close| Some((close, after_open?.strip_prefix(close)?)));
    match found {
        Some((close, rest)) if !close.is_empty() => (Some(Markers::new(open, close)), rest),
        _ => (None, head),
    }
}

/// The markers around text before a call, whose own text up to its arguments is `head`.
fn preamble(skeletons: &Skeletons<'_>, head: &str) -> Option<Markers> {
    let gaps = skeletons.gaps(TEXT, 1)?;
    let (open, rest) = gaps[0].split_once(TEXT)?;
    let close = rest.strip_suffix(head)?;
    // Text that ends in the end token is a turn of its own.
    let is_one_turn = skeletons.frame.before_end(close) == close;
    (is_one_turn && !is_blank(open) && !is_blank(close) && is_fixed(close))
        .then(|| Markers::new(open, close))
}
