//! Where allowed tokens go: into the mask, or for a while into a list that will be kept or filtered.

use super::tables::Tokens;
use crate::TokenId;
use crate::base::mask::Mask;

pub(super) struct Output<'a, 'm> {
    mask: &'a mut Mask<'m>,
    list: Option<List>,
}

#[derive(Default)]
pub(super) struct List {
    pub tokens: Vec<TokenId>,
    /// If present, the sets that have a row are kept whole here, and not added to `tokens`.
    pub rows: Option<Vec<Tokens>>,
}

/// Tokens that must not be added, from some point on.
pub(super) struct Exception {
    tokens: Vec<TokenId>,
    list_length: usize,
}

impl<'a, 'm> Output<'a, 'm> {
    #[inline]
    pub fn new(mask: &'a mut Mask<'m>) -> Self {
        Self { mask, list: None }
    }

    /// For a lexeme to write to. That happens only for the state's own text, when no list is open.
    #[inline]
    pub fn mask(&mut self) -> &mut Mask<'m> {
        debug_assert!(self.list.is_none());
        self.mask
    }

    #[inline]
    pub fn allow_all(&mut self, tokens: &[TokenId]) {
        match &mut self.list {
            Some(list) => list.tokens.extend_from_slice(tokens),
            // PERF: touching the mask would zero it, and a dense set may yet overwrite it whole.
            None if tokens.is_empty() => {}
            None => self.mask.allow_all(tokens),
        }
    }

    #[inline]
    pub fn allow(&mut self, tokens: &Tokens) {
        match (&tokens.row, &mut self.list) {
            (Some(row), None) => self.mask.allow_words(row),
            (Some(_), Some(List { rows: Some(rows), .. })) => rows.push(tokens.clone()),
            _ => self.allow_all(&tokens.list),
        }
    }

    /// Returns the list that was open, for [`Output::end_list`].
    pub fn start_list(&mut self) -> Option<List> {
        self.list.replace(List { tokens: Vec::with_capacity(240), rows: None })
    }

    pub fn start_list_with_rows(&mut self) -> Option<List> {
        self.list.replace(List { tokens: Vec::new(), rows: Some(Vec::new()) })
    }

    pub fn end_list(&mut self, outer: Option<List>) -> List {
        std::mem::replace(&mut self.list, outer).unwrap_or_default()
    }

    pub fn start_exception(&mut self, mut tokens: Vec<TokenId>) -> Exception {
        match &self.list {
            Some(_) => tokens.sort_unstable(),
            // A bit that is set already is someone else's, such as a grammar's around this schema.
            None => tokens.retain(|&token| !self.mask.allows(token)),
        }
        Exception { tokens, list_length: self.list.as_ref().map_or(0, |list| list.tokens.len()) }
    }

    pub fn end_exception(&mut self, Exception { tokens, list_length }: Exception) {
        match &mut self.list {
            _ if tokens.is_empty() => {}
            Some(list) => {
                let added = list.tokens.split_off(list_length);
                list.tokens
                    .extend(added.into_iter().filter(|it| tokens.binary_search(it).is_err()));
            }
            None => tokens.into_iter().for_each(|token| self.mask.deny(token)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exception_takes_back_only_what_was_added_under_it() {
        let mut words = [0];
        let mut mask = Mask::new(&mut words);
        let mut out = Output::new(&mut mask);
        out.allow_all(&[0]);
        let exception = out.start_exception(vec![0, 1]);
        out.allow_all(&[0, 1, 2]);
        out.end_exception(exception);
        assert_eq!(mask.words(), [0b101]);
    }
}
