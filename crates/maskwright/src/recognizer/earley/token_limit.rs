//! Terminals that may take only so many tokens, such as a thought with `max_tokens`.
//!
//! The counts are kept beside the configuration, so that they do not multiply the tables. When one
//! runs out, the terminal has to end by its shortest way. For free text that is at once, or as soon
//! as its character is whole.

use smallvec::SmallVec;

use super::configuration::ConfigurationId;
use super::generation::Generation;
use super::store::Input;
use crate::base::error::Result;
use crate::recognizer::network::SymbolId;

/// One for each limited terminal that is open, unless it is out of tokens already.
#[derive(Clone, Default)]
pub(super) struct Allowances(SmallVec<[Allowance; 1]>);

#[derive(Clone, Copy)]
struct Allowance {
    terminal: SymbolId,
    tokens_left: u32,
}

impl Allowances {
    /// Charges for a token whose `bytes` led from `before` to `after`, and gives the configuration
    /// to go on from. A terminal that only began in the token is not charged.
    pub fn count_token(
        &mut self,
        tables: &Generation,
        before: ConfigurationId,
        input: Input,
        bytes: &[u8],
        after: ConfigurationId,
    ) -> Result<ConfigurationId> {
        let (configurations, lexer) = (&tables.configurations, &tables.configurations.lexer);
        let earlier = std::mem::take(self);
        for open in &configurations.get(after).frontier.terminals {
            let state = lexer.state(open.state);
            let terminal = state.symbol;
            let Some(limit) = tables.binding.token_limit(terminal) else { continue };
            if state.is_closing() || self.tokens_left(terminal).is_some() {
                continue;
            }
            // In `(line "\n")+` one token can end a line and begin the next, which starts afresh.
            let tokens_left = match earlier.tokens_left(terminal) {
                Some(left) if goes_on(tables, before, terminal, input, bytes)? => left - 1,
                _ => limit,
            };
            self.0.push(Allowance { terminal, tokens_left });
        }
        if self.0.iter().all(|allowance| allowance.tokens_left > 0) {
            return Ok(after);
        }
        let closing = configurations.with_states(after, |id| {
            if self.tokens_left(lexer.state(id).symbol) != Some(0) {
                return Ok(Some(id));
            }
            let closing = lexer.closing(id)?;
            Ok(lexer.state(closing).is_open().then_some(closing))
        });
        self.0.retain(|allowance| allowance.tokens_left > 0);
        closing
    }

    fn tokens_left(&self, terminal: SymbolId) -> Option<u32> {
        self.0.iter().find(|allowance| allowance.terminal == terminal).map(|a| a.tokens_left)
    }
}

/// Whether a terminal that was open `before` takes all of these bytes.
fn goes_on(
    tables: &Generation,
    before: ConfigurationId,
    terminal: SymbolId,
    input: Input,
    bytes: &[u8],
) -> Result<bool> {
    let lexer = &tables.configurations.lexer;
    'terminals: for open in &tables.configurations.get(before).frontier.terminals {
        let mut state = lexer.state(open.state);
        if state.symbol != terminal {
            continue;
        }
        for &byte in bytes {
            let Some(next) = lexer.step(state, input, byte)? else { continue 'terminals };
            state = lexer.state(next);
        }
        return Ok(true);
    }
    Ok(false)
}
