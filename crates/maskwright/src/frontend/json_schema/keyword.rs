//! The keywords that constrain an instance, and those of one schema object.
//!
//! This table is the one place that says which draft and vocabulary a keyword belongs to, and which
//! types it is about.

use smallvec::SmallVec;

use super::dialect::{Draft, Vocabulary};
use crate::base::document::Value;
use crate::language::formula::TypeSet;

macro_rules! keywords {
    ($($variant:ident $name:literal $since:ident $vocabulary:ident $types:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Keyword {
            $($variant,)*
        }

        impl Keyword {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            #[inline]
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The first draft that has it.
            pub fn since(self) -> Draft {
                match self {
                    $(Self::$variant => Draft::$since,)*
                }
            }

            pub fn vocabulary(self) -> Vocabulary {
                match self {
                    $(Self::$variant => Vocabulary::$vocabulary,)*
                }
            }

            /// Values of other types always pass it.
            pub fn types(self) -> TypeSet {
                match self {
                    $(Self::$variant => TypeSet::$types,)*
                }
            }
        }
    };
}

keywords! {
    Schema "$schema" Four Core ALL,
    Ref "$ref" Four Core ALL,
    RecursiveRef "$recursiveRef" Of2019 Core ALL,
    DynamicRef "$dynamicRef" Of2020 Core ALL,
    Type "type" Four Validation ALL,
    Nullable "nullable" Four Validation ALL,
    Enum "enum" Four Validation ALL,
    Const "const" Six Validation ALL,
    AllOf "allOf" Four Applicator ALL,
    AnyOf "anyOf" Four Applicator ALL,
    OneOf "oneOf" Four Applicator ALL,
    Not "not" Four Applicator ALL,
    If "if" Seven Applicator ALL,
    Then "then" Seven Applicator ALL,
    Else "else" Seven Applicator ALL,
    Minimum "minimum" Four Validation NUMBER,
    Maximum "maximum" Four Validation NUMBER,
    ExclusiveMinimum "exclusiveMinimum" Four Validation NUMBER,
    ExclusiveMaximum "exclusiveMaximum" Four Validation NUMBER,
    MultipleOf "multipleOf" Four Validation NUMBER,
    MinLength "minLength" Four Validation STRING,
    MaxLength "maxLength" Four Validation STRING,
    Pattern "pattern" Four Validation STRING,
    Format "format" Four Format STRING,
    Quote "x-quote" Four Core STRING,
    PrefixItems "prefixItems" Of2020 Applicator ARRAY,
    Items "items" Four Applicator ARRAY,
    AdditionalItems "additionalItems" Four Applicator ARRAY,
    UnevaluatedItems "unevaluatedItems" Of2019 Unevaluated ARRAY,
    MinItems "minItems" Four Validation ARRAY,
    MaxItems "maxItems" Four Validation ARRAY,
    UniqueItems "uniqueItems" Four Validation ARRAY,
    Contains "contains" Six Applicator ARRAY,
    MinContains "minContains" Of2019 Validation ARRAY,
    MaxContains "maxContains" Of2019 Validation ARRAY,
    Properties "properties" Four Applicator OBJECT,
    PatternProperties "patternProperties" Four Applicator OBJECT,
    AdditionalProperties "additionalProperties" Four Applicator OBJECT,
    UnevaluatedProperties "unevaluatedProperties" Of2019 Unevaluated OBJECT,
    PropertyNames "propertyNames" Six Applicator OBJECT,
    Required "required" Four Validation OBJECT,
    MinProperties "minProperties" Four Validation OBJECT,
    MaxProperties "maxProperties" Four Validation OBJECT,
    Dependencies "dependencies" Four Applicator OBJECT,
    DependentRequired "dependentRequired" Of2019 Validation OBJECT,
    DependentSchemas "dependentSchemas" Of2019 Applicator OBJECT,
}

/// Whether a keyword is a standard one that constrains nothing by itself.
#[inline]
pub(crate) fn is_annotation(name: &str) -> bool {
    matches!(
        name,
        "description"
            | "title"
            | "default"
            | "examples"
            | "example"
            | "deprecated"
            | "readOnly"
            | "writeOnly"
            | "$comment"
            | "$id"
            | "id"
            | "$anchor"
            | "$dynamicAnchor"
            | "$recursiveAnchor"
            | "$vocabulary"
            | "$defs"
            | "definitions"
            | "contentEncoding"
            | "contentMediaType"
            | "contentSchema"
    )
}

/// The keywords of one schema object that are in force.
pub(super) struct Keywords<'a> {
    object: Value<'a>,
    /// The index of each keyword's value, or zero.
    values: [u32; Keyword::ALL.len()],
    order: SmallVec<[Keyword; 16]>,
}

impl<'a> Keywords<'a> {
    pub fn new(object: Value<'a>) -> Self {
        Self { object, values: [0; Keyword::ALL.len()], order: SmallVec::new() }
    }

    /// Returns the value that this one replaces, if the keyword is repeated.
    pub fn insert(&mut self, keyword: Keyword, value: Value<'a>) -> Option<Value<'a>> {
        let replaced = self.get(keyword);
        if replaced.is_none() {
            self.order.push(keyword);
        }
        self.values[keyword as usize] = value.index;
        replaced
    }

    #[inline]
    pub fn get(&self, keyword: Keyword) -> Option<Value<'a>> {
        let index = self.values[keyword as usize];
        (index != 0).then_some(Value { index, ..self.object })
    }

    pub fn has(&self, keyword: Keyword) -> bool {
        self.get(keyword).is_some()
    }

    /// In the schema's order.
    pub fn iter(&self) -> impl Iterator<Item = (Keyword, Value<'a>)> {
        self.order.iter().filter_map(|&keyword| Some((keyword, self.get(keyword)?)))
    }
}
