//! XGrammar's options on a rule, as in `note[max_chars=80, capture="note"] ::= [^\n]*`.

use super::{Reader, is_dotted_name, is_name, skip_space};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::source::Span;
use crate::frontend::builder::Builder;
use crate::frontend::builder::part::Part;
use crate::language::{CharSet, Expr};
use crate::recognizer::network::Mark;

#[derive(Default)]
pub(super) struct RuleOptions {
    pub span: Span,
    max_tokens: Option<u32>,
    max_chars: Option<u32>,
    /// Whether the rule ends as soon as it can.
    is_lazy: bool,
    capture: Option<String>,
}

impl Reader<'_> {
    /// Reads `[…]`.
    pub(super) fn options(&mut self) -> Result<RuleOptions> {
        let (start, mut options) = (self.source.offset, RuleOptions::default());
        self.source.expect("[")?;
        loop {
            skip_space(&mut self.source);
            let (name_start, name) = (self.source.offset, self.source.take_while(is_name));
            let span = name_start..self.source.offset;
            skip_space(&mut self.source);
            let has_value = self.source.eat("=");
            skip_space(&mut self.source);
            let mut count = || self.source.number()?.ok_or_else(|| self.source.expected("a count"));
            match (name, has_value) {
                ("max_tokens", true) => options.max_tokens = Some(count()?),
                ("max_chars", true) => options.max_chars = Some(count()?),
                ("lazy", false) => options.is_lazy = true,
                ("capture", true) => options.capture = Some(self.string()?),
                ("capture", false) => options.capture = Some(self.current_rule.to_owned()),
                ("temperature", true) => {
                    self.source.take_while(is_dotted_name);
                    self.warn("`temperature` is ignored: a mask does not set how tokens are drawn");
                }
                _ => {
                    let error =
                        self.source.error(ErrorKind::Unsupported, span, "this option is not known");
                    return Err(error.with_help(
                        "a rule takes `lazy`, `capture`, `max_tokens=N` and `max_chars=N`",
                    ));
                }
            }
            skip_space(&mut self.source);
            if !self.source.eat(",") {
                self.source.expect("]")?;
                return Ok(RuleOptions { span: start..self.source.offset, ..options });
            }
        }
    }
}

impl RuleOptions {
    /// The rule's `body` under these options. Regular rules have been lifted into it.
    pub fn apply(&self, name: &str, body: &Part, builder: &mut Builder) -> Result<Part> {
        let mut part = body.clone();
        if self.is_lazy || self.max_chars.is_some() || self.max_tokens.is_some() {
            builder.work.spend(body.size())?;
            let message = "`lazy` and the limits need a rule that is plain text, without recursion";
            let mut expr =
                body.to_expr().ok_or_else(|| Error::new(ErrorKind::Unsupported, message))?;
            let any = || Expr::class(CharSet::any());
            if self.is_lazy {
                let longer = Expr::concat([expr.clone(), Expr::repeat(any(), 1, None)]);
                expr = Expr::and([expr, Expr::not(longer)]);
            }
            if self.max_chars.is_some() {
                expr = Expr::and([expr, Expr::repeat(any(), 0, self.max_chars)]);
            }
            part = match self.max_tokens {
                Some(limit) => builder.limited_regex(name, &expr, limit)?,
                None => builder.regex(name, &expr)?,
            };
        }
        let Some(capture) = &self.capture else { return Ok(part) };
        let (open, close) =
            (builder.mark(Mark::Open)?, builder.mark(Mark::Close((**capture).into()))?);
        Ok(Part::sequence([Part::symbol(open), part, Part::symbol(close)]))
    }
}
