//! Finds how a template spells a call's arguments: as JSON, Python, a dictionary or tags.

use std::ops::Range;

use serde_json::{Map, Value, json};

use super::sample::{Call, KEYS, Sampler, VALUES};
use super::text::{KEY, VALUE, common_prefix, is_blank, joints, with_placeholders};
use super::{Doubt, Outcome};
use crate::template::spaced_json;

/// Text that a careless template or format would damage.
pub(super) const AWKWARD: &str = "it's \"a\\b\" <c> & é\nd";

/// A way of writing arguments.
pub(super) struct Spelling {
    /// The `arguments` field of a tool format.
    pub description: Value,
    /// How [`two_strings`] is written.
    pub of_two_strings: String,
}

/// The arguments of every marked call.
pub(super) fn two_strings() -> Value {
    json!({KEYS[0]: VALUES[0], KEYS[1]: VALUES[1]})
}

impl Spelling {
    pub fn of(sampler: &Sampler<'_>) -> Outcome<Self> {
        let sample = sampler.calls(&[Call::marked(0, two_strings())])?;
        let gaps =
            Gaps::of(&sample).ok_or_else(|| Doubt::new("it does not write each argument"))?;
        let spelling = |description, range: Range<usize>| {
            Ok(Self { description, of_two_strings: sample[range].into() })
        };
        let (first_key, last_value_end) = (gaps.head.len(), sample.len() - gaps.tail.len());

        if let Some(range) = find_json(&sample, first_key) {
            return spelling(json!("json"), range);
        }
        if let Some(quote @ ("\"" | "'")) = gaps.middle.strip_prefix('=')
            && gaps.head.ends_with('(')
        {
            return spelling(json!({"syntax": "python"}), first_key..last_value_end + quote.len());
        }
        if let Some(quote) = gaps.middle.strip_prefix(':').filter(|quote| !is_blank(quote))
            && gaps.head.ends_with('{')
            && gaps.tail.starts_with(&format!("{quote}}}"))
        {
            let braces = first_key - 1..last_value_end + quote.len() + 1;
            return spelling(json!({"syntax": "dictionary", "quote": quote}), braces);
        }
        let tags = Tags::of(sampler, &gaps)?;
        spelling(tags.describe()?, tags.head.len()..sample.len() - tags.tail.len())
    }

    pub fn is_python(&self) -> bool {
        self.description["syntax"] == "python"
    }
}

/// Whether the template sorts a call's keys, so that the model has never seen a schema's order.
pub(super) fn sorts_keys(sampler: &Sampler<'_>) -> bool {
    let reversed = json!({KEYS[1]: VALUES[1], KEYS[0]: VALUES[0]});
    let sample = sampler.calls(&[Call::marked(0, reversed)]);
    sample.is_ok_and(|sample| sample.find(KEYS[0]) < sample.find(KEYS[1]))
}

/// The object that opens last before the first key, if it is the arguments in JSON.
fn find_json(sample: &str, first_key: usize) -> Option<Range<usize>> {
    let start = sample[..first_key].rfind('{')?;
    let mut values = serde_json::Deserializer::from_str(&sample[start..]).into_iter::<Value>();
    (values.next()?.ok()? == two_strings()).then(|| start..start + values.byte_offset())
}

/// A sample without its two keys and values: `head KEY middle VALUE between KEY middle VALUE tail`.
struct Gaps<'a> {
    head: &'a str,
    middle: &'a str,
    between: &'a str,
    tail: &'a str,
}

impl<'a> Gaps<'a> {
    fn of(sample: &'a str) -> Option<Self> {
        let (head, rest) = sample.split_once(KEYS[0])?;
        let (middle, rest) = rest.split_once(VALUES[0])?;
        let (between, rest) = rest.split_once(KEYS[1])?;
        Some(Self { head, middle, between, tail: rest.split_once(VALUES[1])?.1 })
    }
}

/// Arguments that are each written in a pair of tags.
struct Tags<'a> {
    sampler: &'a Sampler<'a>,
    /// All before the first argument, and all after the last.
    head: &'a str,
    tail: String,
    /// One argument whose value is a string.
    string: String,
    separator: String,
}

impl<'a> Tags<'a> {
    fn of(sampler: &'a Sampler<'a>, gaps: &Gaps<'a>) -> Outcome<Self> {
        // A closing tag may name its key again.
        let (between, tail) = (gaps.between.replace(KEYS[0], KEY), gaps.tail.replace(KEYS[1], KEY));
        let outside = |before: &str, after: &str| {
            (&gaps.head[..gaps.head.len() - before.len()], &tail[after.len()..])
        };
        // Whether a line break follows each argument or separates two only shows when there are none.
        let empty = sampler.calls(&[Call::marked(0, json!({}))]).unwrap_or_default();
        let joint = joints(gaps.head, &between, &tail).into_iter().min_by_key(|joint| {
            let (head, tail) = outside(joint.before, joint.after);
            (
                joint.separator.trim().len(),
                empty != [head, tail].concat(),
                joint.before.starts_with(char::is_whitespace),
                joint.separator.len(),
                joint.after.len(),
            )
        });
        let joint = joint.filter(|joint| !joint.after.is_empty());
        let joint = joint.ok_or_else(|| Doubt::new("nothing marks the end of an argument"))?;
        let (head, tail) = outside(joint.before, joint.after);
        Ok(Self {
            sampler,
            head,
            tail: tail.into(),
            string: [joint.before, KEY, &gaps.middle.replace(KEYS[0], KEY), VALUE, joint.after]
                .concat(),
            separator: joint.separator.into(),
        })
    }

    /// How the one argument with this value is written.
    fn written(&self, value: &Value) -> Option<String> {
        let sample = self.sampler.calls(&[Call::marked(0, json!({KEYS[0]: value}))]).ok()?;
        Some(sample.strip_prefix(self.head)?.strip_suffix(&self.tail)?.replace(KEYS[0], KEY))
    }

    /// The tags around a value, if it is spelt so.
    fn tags_around(&self, value: &Value, spelling: &str) -> Option<String> {
        // The last one, since a tag may say `type="null"` before the value `null`.
        let written = self.written(value)?;
        let (before, after) = written.rsplit_once(spelling)?;
        Some([before, VALUE, after].concat())
    }

    fn describe(&self) -> Outcome<Value> {
        let mut description = json!({
            "syntax": "tags",
            "parameter": with_placeholders(&self.string),
            "separator": with_placeholders(&self.separator),
        });
        let (list, list_in_python) = (json!([VALUES[0]]), format!("['{}']", VALUES[0]));
        let samples = [
            ("number", json!(4217), "4217".into()),
            ("boolean", json!(true), "True".into()),
            ("null", Value::Null, "None".into()),
            ("array", list, list_in_python),
            ("object", json!({KEYS[1]: 4217}), format!("{{'{}': 4217}}", KEYS[1])),
        ];
        let mut by_type = Map::new();
        for (kind, value, in_python) in samples {
            let in_json = self.tags_around(&value, &spaced_json(&value));
            let in_json = in_json.or_else(|| self.tags_around(&value, &value.to_string()));
            let in_python = self.tags_around(&value, &in_python).filter(|_| in_json.is_none());
            if in_python.is_some() {
                description["values"] = "python".into();
            }
            match in_json.or(in_python) {
                Some(tags) => drop(by_type.insert(kind.into(), with_placeholders(&tags).into())),
                None if kind == "array" => description["item"] = self.item()?.into(),
                // Some templates drop a null, and nested tags have no spelling to look for.
                None => {}
            }
        }

        // An awkward string may get more around it, such as CDATA.
        let guarded =
            self.tags_around(&AWKWARD.into(), AWKWARD).filter(|tags| *tags != self.string);
        let plain = description["parameter"].clone();
        let string = guarded.map_or(plain.clone(), |tags| json!([with_placeholders(&tags), plain]));
        description["parameter"] = match by_type.get("number").cloned() {
            Some(other) if by_type.values().any(|tags| *tags != plain) => {
                by_type.retain(|_, tags| *tags != other);
                by_type.extend([("string".into(), string), ("other".into(), other)]);
                by_type.into()
            }
            _ => string,
        };
        Ok(description)
    }

    /// The tags around each item of a list.
    fn item(&self) -> Outcome<String> {
        let item = || {
            let written = self.written(&json!([VALUES[0]]))?;
            let (before, after) = self.string.split_once(VALUE)?;
            let item = written.strip_prefix(before)?.strip_suffix(after)?;
            (common_prefix(item, VALUES[0]) == 0 && item.contains(VALUES[0]))
                .then(|| with_placeholders(&item.replace(VALUES[0], VALUE)))
        };
        item().ok_or_else(|| Doubt::new("it writes lists in an unknown way"))
    }
}
