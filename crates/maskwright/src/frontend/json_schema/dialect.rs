//! Which draft and vocabularies a schema is written in.

use super::keyword::Keyword;
use crate::base::document::{Kind, Value};
use crate::base::error::{Error, ErrorKind, Result};
use crate::language::json_options::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Draft {
    Four,
    Six,
    Seven,
    Of2019,
    Of2020,
}

/// A group of keywords that a metaschema may leave out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Vocabulary {
    Core,
    Applicator,
    Unevaluated,
    Validation,
    Format,
    /// Asserts formats whatever the options say.
    FormatAssertion,
}

impl Vocabulary {
    const fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// The rules in force in one part of a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rules {
    pub dialect: Dialect,
    vocabularies: u8,
}

impl Rules {
    pub fn of(dialect: Dialect) -> Self {
        Self { dialect, vocabularies: !Vocabulary::FormatAssertion.bit() }
    }

    /// The rules of a standard metaschema, however its scheme and its `#` are written.
    pub fn standard(uri: &str) -> Result<Option<Self>> {
        let address = without_scheme(uri);
        let version = address
            .strip_prefix("json-schema.org/")
            .and_then(|path| path.strip_suffix("hyper-schema").or(path.strip_suffix("schema")));
        Ok(Some(Self::of(match version {
            Some("draft-04/" | "draft-05/") => Dialect::Draft4,
            Some("draft-06/") => Dialect::Draft6,
            Some("draft-07/") => Dialect::Draft7,
            Some("draft/2019-09/") => Dialect::Draft2019,
            Some("draft/2020-12/" | "") => Dialect::Draft2020,
            Some("draft-00/" | "draft-01/" | "draft-02/" | "draft-03/") => {
                let error = Error::new(ErrorKind::Unsupported, "drafts before 4 are not supported");
                return Err(error.with_help("convert the schema to draft 4 or later"));
            }
            _ if address.starts_with("spec.openapis.org/oas/3.0/") => Dialect::OpenApi30,
            _ if address.starts_with("spec.openapis.org/oas/3.") => Dialect::Draft2020,
            _ => return Ok(None),
        })))
    }

    /// The rules that a metaschema of the user's own lays down.
    pub fn custom(metaschema: Value<'_>) -> Result<Self> {
        let own = metaschema.member("$schema").and_then(Value::as_text);
        let own = own.map(|uri| Self::standard(&uri)).transpose()?.flatten();
        let mut rules = own.unwrap_or(Self::of(Dialect::Draft2020));
        let Some(listed) =
            metaschema.member("$vocabulary").filter(|_| rules.draft() >= Draft::Of2019)
        else {
            return Ok(rules);
        };
        // Formats are asserted by option, whether or not they are listed as annotations.
        rules.vocabularies = Vocabulary::Core.bit() | Vocabulary::Format.bit();
        for is_required in listed.expect(Kind::Object)?.children() {
            let uri = is_required.key().lossy_text();
            let name = without_scheme(&uri).strip_prefix("json-schema.org/draft/");
            rules.vocabularies |= match name.and_then(|name| name.split_once("/vocab/")) {
                Some(("2019-09", "applicator")) => {
                    Vocabulary::Applicator.bit() | Vocabulary::Unevaluated.bit()
                }
                Some((_, "applicator")) => Vocabulary::Applicator.bit(),
                Some((_, "unevaluated")) => Vocabulary::Unevaluated.bit(),
                Some((_, "validation")) => Vocabulary::Validation.bit(),
                Some((_, "format-assertion")) => Vocabulary::FormatAssertion.bit(),
                Some((_, "format")) if is_required.kind() == Kind::True => {
                    Vocabulary::FormatAssertion.bit()
                }
                Some((_, "core" | "meta-data" | "content" | "format" | "format-annotation")) => 0,
                _ if is_required.kind() == Kind::False => 0,
                _ => {
                    let message = format!("the metaschema requires the unknown vocabulary {uri}");
                    return Err(Error::new(ErrorKind::Unsupported, message));
                }
            };
        }
        Ok(rules)
    }

    pub fn draft(self) -> Draft {
        match self.dialect {
            Dialect::Draft4 | Dialect::OpenApi30 => Draft::Four,
            Dialect::Draft6 => Draft::Six,
            Dialect::Draft7 => Draft::Seven,
            Dialect::Draft2019 => Draft::Of2019,
            Dialect::Draft2020 => Draft::Of2020,
        }
    }

    pub fn name(self) -> &'static str {
        match self.dialect {
            Dialect::Draft4 => "draft 4",
            Dialect::Draft6 => "draft 6",
            Dialect::Draft7 => "draft 7",
            Dialect::Draft2019 => "draft 2019-09",
            Dialect::Draft2020 => "draft 2020-12",
            Dialect::OpenApi30 => "OpenAPI 3.0",
        }
    }

    pub fn uses(self, vocabulary: Vocabulary) -> bool {
        self.vocabularies & vocabulary.bit() != 0
    }

    /// Whether the dialect has a keyword at all.
    #[inline]
    pub fn defines(self, keyword: Keyword) -> bool {
        match keyword {
            Keyword::Nullable => self.dialect == Dialect::OpenApi30,
            Keyword::RecursiveRef => self.dialect == Dialect::Draft2019,
            _ => keyword.since() <= self.draft(),
        }
    }

    /// Whether `$ref` switches off the keywords beside it.
    pub fn ignores_siblings(self) -> bool {
        self.draft() <= Draft::Seven
    }

    pub fn id_keyword(self) -> Option<&'static str> {
        match self.dialect {
            Dialect::OpenApi30 => None,
            Dialect::Draft4 => Some("id"),
            _ => Some("$id"),
        }
    }
}

/// A web address without `http://` or `https://`, and without an empty fragment.
pub(super) fn without_scheme(uri: &str) -> &str {
    let address = uri.strip_prefix("https://").or(uri.strip_prefix("http://")).unwrap_or(uri);
    address.trim_end_matches('#')
}
