//! The documents that one schema may refer to: itself, the caller's resources and the metaschemas.
//!
//! Nothing is fetched, and a document is parsed only when something needs it.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use referencing::{Uri, meta};

use super::dialect::without_scheme;
use crate::base::document::{Document, Source};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::limits::Limits;
use crate::language::json_options::JsonSchemaOptions;

/// The base of a schema that has no URI, so that its relative references can be compared.
const NO_BASE: &str = "json-schema:///";

type Metaschema = (&'static str, &'static LazyLock<Arc<serde_json::Value>>);

macro_rules! metaschemas {
    ($($scheme:literal $path:literal $name:ident,)*) => {
        [$((concat!($scheme, "://json-schema.org/", $path), &meta::$name),)*]
    };
}

static METASCHEMAS: [Metaschema; 19] = metaschemas! {
    "http" "draft-04/schema" DRAFT4,
    "http" "draft-06/schema" DRAFT6,
    "http" "draft-07/schema" DRAFT7,
    "https" "draft/2019-09/schema" DRAFT201909,
    "https" "draft/2019-09/meta/applicator" DRAFT201909_APPLICATOR,
    "https" "draft/2019-09/meta/content" DRAFT201909_CONTENT,
    "https" "draft/2019-09/meta/core" DRAFT201909_CORE,
    "https" "draft/2019-09/meta/format" DRAFT201909_FORMAT,
    "https" "draft/2019-09/meta/meta-data" DRAFT201909_META_DATA,
    "https" "draft/2019-09/meta/validation" DRAFT201909_VALIDATION,
    "https" "draft/2020-12/schema" DRAFT202012,
    "https" "draft/2020-12/meta/applicator" DRAFT202012_APPLICATOR,
    "https" "draft/2020-12/meta/content" DRAFT202012_CONTENT,
    "https" "draft/2020-12/meta/core" DRAFT202012_CORE,
    "https" "draft/2020-12/meta/format-annotation" DRAFT202012_FORMAT_ANNOTATION,
    "https" "draft/2020-12/meta/format-assertion" DRAFT202012_FORMAT_ASSERTION,
    "https" "draft/2020-12/meta/meta-data" DRAFT202012_META_DATA,
    "https" "draft/2020-12/meta/unevaluated" DRAFT202012_UNEVALUATED,
    "https" "draft/2020-12/meta/validation" DRAFT202012_VALIDATION,
};

static METASCHEMA_TEXTS: [OnceLock<String>; METASCHEMAS.len()] = [const { OnceLock::new() }; _];

/// Documents are numbered: the main one is 0, then come the resources, then the metaschemas.
pub(super) struct Library<'t> {
    main: Document<'t>,
    options: &'t JsonSchemaOptions,
    others: OnceCell<Box<[OnceCell<Result<Document<'t>>>]>>,
    resource_uris: OnceCell<hashbrown::HashMap<String, u32>>,
}

/// What the resolver asks of a [`Library`]. Its cells pin the lifetime of the texts, which this hides.
pub(super) trait Shelf {
    fn document(&self, number: u32) -> Result<&Document<'_>>;

    /// The number of the document with this absolute URI.
    fn find(&self, uri: &str) -> Option<u32>;

    fn resources(&self) -> Range<u32>;
}

impl<'t> Library<'t> {
    pub fn new(source: &'t str, options: &'t JsonSchemaOptions) -> Result<Self> {
        let main = Document::parse(0, "", source, &options.limits)?;
        Ok(Self { main, options, others: OnceCell::new(), resource_uris: OnceCell::new() })
    }

    /// The texts of the documents that were parsed.
    pub fn sources(&self) -> Vec<Source> {
        let others = self.others.get().into_iter().flatten();
        let parsed = others.filter_map(|cell| cell.get()?.as_ref().ok());
        std::iter::once(&self.main).chain(parsed).map(Source::from).collect()
    }

    fn parse(&self, number: u32) -> Result<Document<'t>> {
        let resources = &self.options.resources;
        if let Some((uri, text)) = resources.get(number as usize - 1) {
            let name = uri.trim_end_matches('#');
            return Document::parse(number, name, text, &self.options.limits).map_err(|error| {
                let place = error.span().map(|span| format!(" at byte {}", span.start));
                let place = place.unwrap_or_default();
                Error::new(error.kind(), format!("in {name}{place}: {}", error.message()))
            });
        }
        let index = number as usize - 1 - resources.len();
        let (uri, contents) = METASCHEMAS[index];
        let text = METASCHEMA_TEXTS[index].get_or_init(|| {
            // Sorted, so that the order of keys does not depend on serde_json's features.
            let mut contents = serde_json::Value::clone(contents);
            contents.sort_all_objects();
            contents.to_string()
        });
        Document::parse(number, uri, text, &Limits::default())
    }
}

impl Shelf for Library<'_> {
    fn document(&self, number: u32) -> Result<&Document<'_>> {
        if number == 0 {
            return Ok(&self.main);
        }
        let count = self.options.resources.len() + METASCHEMAS.len();
        let others = self.others.get_or_init(|| (0..count).map(|_| OnceCell::new()).collect());
        others[number as usize - 1]
            .get_or_init(|| self.parse(number))
            .as_ref()
            .map_err(Error::clone)
    }

    fn find(&self, uri: &str) -> Option<u32> {
        let resources = self.resource_uris.get_or_init(|| {
            let numbered = self.options.resources.iter().zip(1..);
            numbered
                .filter_map(|((uri, _), number)| Some((join(None, uri).ok()?, number)))
                .collect()
        });
        resources.get(uri).copied().or_else(|| {
            let is_named = |(name, _): &Metaschema| without_scheme(name) == without_scheme(uri);
            Some(self.resources().end + METASCHEMAS.iter().position(is_named)? as u32)
        })
    }

    fn resources(&self) -> Range<u32> {
        1..1 + self.options.resources.len() as u32
    }
}

/// Resolves a reference, without its fragment, to a normalised absolute URI.
pub(super) fn join(base: Option<&str>, reference: &str) -> Result<String> {
    let address = reference.split_once('#').map_or(reference, |(address, _)| address);
    // Spaces and non-ASCII names are common in real ids and file names.
    let mut encoded = String::with_capacity(address.len());
    for byte in address.bytes() {
        if byte.is_ascii_graphic() && !b"\"<>\\^`{|}".contains(&byte) {
            encoded.push(char::from(byte));
        } else {
            encoded.push_str(&format!("%{byte:02X}"));
        }
    }
    let base = base.unwrap_or(NO_BASE);
    let joined = Uri::parse(base)
        .ok()
        .and_then(|base| referencing::uri::resolve_against(&base, &encoded).ok());
    joined.map(Uri::into_string).ok_or_else(|| {
        let message = format!("`{address}` is not a URI that can be resolved against {base}");
        Error::new(ErrorKind::UnresolvedReference, message)
    })
}

/// A URI as the user would write it.
pub(super) fn shown(uri: &str) -> &str {
    uri.strip_prefix(NO_BASE).unwrap_or(uri)
}
