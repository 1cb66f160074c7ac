//! llguidance's options on a rule, as in `name[capture, stop="\n", max_tokens=20]: /.*/`.

use super::reader::Reader;
use super::{Expression, Form, Quoted};
use crate::base::error::{ErrorKind, Result};
use crate::base::suggest::suggest;
use crate::frontend::lark::llguidance::regex::string;

#[derive(Debug, Default)]
pub(in crate::frontend::lark) struct RuleOptions<'a> {
    pub capture: Option<String>,
    /// The name that the text of the stop is captured under.
    pub stop_capture: Option<String>,
    /// The value of `stop` or of `suffix`. The rule ends at its first match.
    pub stop: Option<Expression<'a>>,
    /// Whether that is a `suffix`, which always belongs to the rule's own text.
    pub is_suffix: bool,
    pub is_lazy: bool,
    /// From `stop=""`, with which the model says where the rule ends.
    pub may_end_anywhere: bool,
    pub max_tokens: Option<u32>,
    pub has_temperature: bool,
}

impl RuleOptions<'_> {
    /// Whether they make sense only if the rule's body is one terminal.
    pub fn need_terminal(&self) -> bool {
        self.stop.is_some() || self.is_lazy || self.may_end_anywhere || self.max_tokens.is_some()
    }
}

impl<'a> Reader<'a, '_> {
    /// Reads from after the opening bracket.
    pub(super) fn rule_options(&mut self, depth: usize) -> Result<RuleOptions<'a>> {
        let (start, mut options) = (self.source.offset, RuleOptions::default());
        while !self.eat("]") {
            self.source.count_item()?;
            self.rule_option(&mut options, depth)?;
            if !self.eat(",") {
                self.expect("]")?;
                break;
            }
        }
        if options.stop_capture.is_some() && options.stop.is_none() {
            return Err(self.invalid(start, "`stop_capture` needs a `stop` or a `suffix`"));
        }
        Ok(options)
    }

    fn rule_option(&mut self, options: &mut RuleOptions<'a>, depth: usize) -> Result<()> {
        let (key, span) = self.name()?;
        match key.text {
            "lazy" => options.is_lazy = true,
            "capture" if self.eat("=") => options.capture = Some(self.capture_name()?),
            "capture" => options.capture = Some(self.current.to_owned()),
            "stop_capture" => {
                self.expect("=")?;
                options.stop_capture = Some(self.capture_name()?);
            }
            "stop" | "suffix" if options.stop.is_some() => {
                return Err(self.invalid(span.start, "a rule takes only one `stop` or `suffix`"));
            }
            "stop" | "suffix" => {
                self.expect("=")?;
                options.is_suffix = key.text == "suffix";
                let stop = self.atom(depth + 1)?;
                match stop.form {
                    Form::Quoted(Quoted { text: "", .. }) if options.is_suffix => {
                        options.is_lazy = true
                    }
                    Form::Quoted(Quoted { text: "", .. }) => options.may_end_anywhere = true,
                    _ => options.stop = Some(stop),
                }
            }
            "max_tokens" => {
                self.expect("=")?;
                options.max_tokens = Some(self.count()?);
            }
            "temperature" => {
                self.expect("=")?;
                self.skip_space();
                let number = self.source.take_while(|c| c.is_ascii_digit() || "+-.eE".contains(c));
                number.parse::<f64>().map_err(|_| self.source.expected("a number"))?;
                options.has_temperature = true;
                self.warn("`temperature` is ignored: a mask does not change how a model samples");
            }
            other => {
                let known = [
                    "lazy",
                    "capture",
                    "stop",
                    "suffix",
                    "stop_capture",
                    "max_tokens",
                    "temperature",
                ];
                let error = self.source.error(ErrorKind::Syntax, span, "there is no such option");
                return Err(suggest(error, other, known.into_iter()));
            }
        }
        Ok(())
    }

    fn capture_name(&mut self) -> Result<String> {
        let (start, quoted) = (self.source.offset, self.quoted()?);
        let name = string(quoted.text).filter(|_| !quoted.is_regex);
        name.ok_or_else(|| self.invalid(start, "a capture's name must be a string"))
    }
}
