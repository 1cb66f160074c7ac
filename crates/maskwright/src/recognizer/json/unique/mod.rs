//! `uniqueItems`: no item may equal an earlier one, by meaning and not by spelling.
//!
//! Refusing a repeat at its last byte is not enough, since the output might then have no way on.
//! With items from `["red", "rose"]`, after `["red","r` the letter `e` must be refused already.
//!
//! | Module | Job |
//! |---|---|
//! | [`value`] | A finished value, in a form that can be compared. |
//! | [`seen_values`] | An array's items so far, indexed by their parts. |
//! | [`record`] | What one frame remembers, and which earlier items it may still equal. |
//! | [`can_differ`](mod@can_differ) | Whether a state can finish as something new. |
//! | [`exhausted`] | The prefixes that cannot, so that a mask need not ask about each token. |
//! | [`spare_values`] | Cheap, distinct values for an ending that has to add items. |
//!
//! That an array has enough values for its `minItems` is settled by `compile::reserve_items`.

mod can_differ;
mod exhausted;
mod item_set;
mod record;
mod seen_values;
mod spare_values;
mod value;

pub(crate) use self::can_differ::can_differ;
pub(crate) use self::exhausted::ExhaustedPrefixes;
pub(crate) use self::record::Record;
pub(crate) use self::spare_values::{Spare, SpareValues, UsedSpares};
pub(crate) use self::value::{Slot, Value};
