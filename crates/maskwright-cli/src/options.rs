//! The flags for a constraint's options and limits. They are made from the engine's table, so a
//! new option needs no change here.

use std::sync::LazyLock;

use clap::builder::PossibleValuesParser;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use maskwright::{OptionInfo, Options};

use crate::source::Source;

/// The kinds of grammar that hold no schema, and so would ignore a schema's flags.
const WITHOUT_SCHEMA: [&str; 3] = ["regex", "choice", "gbnf"];

/// A flag that stands for one value of an option.
struct Shorthand {
    flag: &'static str,
    option: &'static str,
    value: &'static str,
    help: &'static str,
}

const SHORTHANDS: [Shorthand; 2] = [
    Shorthand {
        flag: "no-formats",
        option: "assert_formats",
        value: "false",
        help: "Short for --assert-formats false",
    },
    Shorthand {
        flag: "openapi",
        option: "dialect",
        value: "openapi-3.0",
        help: "Short for --dialect openapi-3.0, which has `nullable`",
    },
];

/// Each option's flag, such as `key-order`. clap wants names that live for ever.
static FLAGS: LazyLock<Vec<String>> =
    LazyLock::new(|| Options::ALL.iter().map(|info| flag_name(info.name)).collect());

pub fn flag_name(option: &str) -> String {
    option.replace('_', "-")
}

/// Every option and every limit.
pub type OptionFlags = Flags<false>;
/// Only the limits, for a server, whose requests set the rest.
pub type LimitFlags = Flags<true>;

#[derive(Clone, Default)]
pub struct Flags<const ONLY_LIMITS: bool> {
    pub options: Options,
    /// What was set, by the option's name.
    given: Vec<(&'static str, String)>,
}

impl<const ONLY_LIMITS: bool> Flags<ONLY_LIMITS> {
    /// The value of an option, if a flag set it.
    pub fn given(&self, name: &str) -> Option<&str> {
        self.given.iter().rfind(|(given, _)| *given == name).map(|(_, value)| value.as_str())
    }

    /// The options that flags set, limits aside.
    pub fn given_options(&self) -> std::collections::BTreeMap<&str, &str> {
        let is_option = |name| OptionInfo::named(name).is_ok_and(|info| !info.is_limit);
        self.given
            .iter()
            .filter(|(name, _)| is_option(name))
            .map(|(name, value)| (*name, &**value))
            .collect()
    }

    pub fn with(mut self, name: &'static str, value: &str) -> maskwright::Result<Self> {
        self.options.set(name, value)?;
        self.given.push((name, value.into()));
        Ok(self)
    }

    fn table() -> impl Iterator<Item = (&'static OptionInfo, &'static str)> {
        let all = Options::ALL.iter().zip(FLAGS.iter().map(String::as_str));
        all.filter(|(info, _)| info.is_limit || !ONLY_LIMITS)
    }

    fn shorthands() -> &'static [Shorthand] {
        if ONLY_LIMITS { &[] } else { &SHORTHANDS }
    }
}

impl OptionFlags {
    /// The same language, in every spelling that can be asked for.
    pub fn in_any_spelling(&self) -> maskwright::Result<Self> {
        self.clone().with("whitespace", "any")?.with("key_order", "any")
    }
}

fn argument(info: &'static OptionInfo, flag: &'static str) -> Arg {
    let (values, default) = (info.values(), info.default_value());
    let argument = Arg::new(info.name).long(flag);
    let argument = match info.is_limit {
        true => argument.help_heading("Limits"),
        false => argument.help_heading("JSON Schema").conflicts_with_all(WITHOUT_SCHEMA),
    };
    if info.name == "quote_source" {
        let read = |path: &str| {
            Source::read(path.as_ref())
                .map(|it| it.with_unix_lines().text)
                .map_err(|it| it.to_string())
        };
        let help = "The text that `x-quote` strings are spans of [default: the prompt]";
        return argument.help(help).value_name("FILE").value_parser(read);
    }
    // A switch that is off by default needs no value.
    if default.as_deref() == Some("false") {
        let argument = argument.help(info.help).action(ArgAction::Set);
        return argument.num_args(0).default_missing_value("true");
    }
    let is_count = default.as_ref().is_some_and(|default| default.parse::<usize>().is_ok());
    let default = default.map(|default| format!(" [default: {default}]")).unwrap_or_default();
    let argument = argument.help(format!("{}{default}", info.help));
    let argument = argument.value_name(if is_count { "N" } else { "VALUE" });
    match values.is_empty() {
        true => argument,
        false => argument.value_parser(PossibleValuesParser::new(values)),
    }
}

impl<const ONLY_LIMITS: bool> Args for Flags<ONLY_LIMITS> {
    fn augment_args(command: Command) -> Command {
        let shorthands = Self::shorthands().iter().map(|shorthand| {
            Arg::new(shorthand.flag)
                .long(shorthand.flag)
                .help(shorthand.help)
                .help_heading("JSON Schema")
                .action(ArgAction::SetTrue)
                .conflicts_with(shorthand.option)
                .conflicts_with_all(WITHOUT_SCHEMA)
        });
        command.args(Self::table().map(|(info, flag)| argument(info, flag))).args(shorthands)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const ONLY_LIMITS: bool> FromArgMatches for Flags<ONLY_LIMITS> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let in_full = Self::table().filter_map(|(info, _)| {
            matches.get_one::<String>(info.name).map(|value| (info.name, value.as_str()))
        });
        let in_short = Self::shorthands().iter().filter(|short| matches.get_flag(short.flag));
        let mut given = in_full.chain(in_short.map(|short| (short.option, short.value)));
        given
            .try_fold(Self::default(), |flags, (name, value)| flags.with(name, value))
            .map_err(|cause| clap::Error::raw(ErrorKind::ValueValidation, cause))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
