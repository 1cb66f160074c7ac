//! Reads an n-gram model from a JSON file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use maskwright::{TokenId, Vocabulary, VocabularyOptions};
use maskwright_decode::NGramModel;
use serde::Deserialize;

use crate::report::{Message, Result};
use crate::source::Source;

const VERSION: u32 = 1;
/// The end token, which also stands before the output.
const END: &str = "<end>";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    version: u32,
    rows: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    #[serde(default)]
    after: Vec<String>,
    next: BTreeMap<String, f64>,
}

/// The model, and the prompt that starts an output.
pub fn read(path: &Path) -> Result<(NGramModel, Vec<TokenId>)> {
    let source = Source::read(path)?;
    let refusal = |cause: String| Message::new(cause).at(&source, None);
    let table: Table =
        serde_json::from_str(&source.text).map_err(|cause| refusal(cause.to_string()))?;
    if table.version != VERSION {
        return Err(refusal(format!("only version {VERSION} of the n-gram format is known")).into());
    }
    let names = table.rows.iter().flat_map(|row| row.after.iter().chain(row.next.keys()));
    let names = Vec::from_iter(names.map(String::as_str).chain([END]).collect::<BTreeSet<_>>());
    let token = |name: &str| names.partition_point(|other| *other < name) as TokenId;
    let vocabulary = Vocabulary::from_bytes(&names, &VocabularyOptions::new([token(END)]))?;

    let mut contexts = BTreeMap::new();
    for row in &table.rows {
        let weights: Vec<_> =
            names.iter().map(|name| row.next.get(*name).copied().unwrap_or(0.0)).collect();
        let is_usable =
            weights.iter().all(|weight| *weight >= 0.0) && weights.iter().sum::<f64>() > 0.0;
        let context: Vec<_> = row.after.iter().map(|name| token(name)).collect();
        if contexts.insert(context, weights).is_some() || !is_usable {
            let rule = "must appear once, with no weight below 0 and one above";
            return Err(refusal(format!("the row after {:?} {rule}", row.after)).into());
        }
    }
    Ok((NGramModel::from_table(&vocabulary, contexts)?, vec![token(END)]))
}
