//! Makes one span of names that differ only in their numbers, which become its arguments.

use lateframe_core::numbered::Piece;
use rustc_hash::FxHashMap;

use super::importer::{Importer, OverLimit};
use super::serving_steps;
use super::store::Store;
use crate::model::{NameId, Value};
use crate::read::json::Raw;
use crate::read::name_pattern::NamePattern;

/// A span's name without its numbers.
#[derive(Clone, Copy)]
pub(in crate::read) struct Named {
    pub(in crate::read) name: NameId,
    pub(super) is_numbered: bool,
    /// Where the numbers are in [`Store::values`].
    start: usize,
    end: usize,
}

impl Named {
    pub(in crate::read) fn plain(name: NameId) -> Self {
        Self { name, is_numbered: false, start: 0, end: 0 }
    }

    pub(in crate::read) fn values(self) -> std::ops::Range<usize> {
        self.start..self.end
    }
}

#[derive(Default)]
pub(super) struct NumberedNames {
    /// The spans that the caller chose as frames, which must still be found by their whole names.
    chosen: Option<NamePattern>,
    /// By name, whether it is known to have no numbers.
    is_plain: Vec<bool>,
    /// For each name without its numbers, the whole name, until another one comes.
    lone: FxHashMap<NameId, Option<NameId>>,
    pub(super) has_sglang_steps: bool,
    /// The present name without its numbers.
    text: String,
}

impl NumberedNames {
    pub(super) fn new(chosen: Option<&str>) -> Self {
        Self { chosen: chosen.map(NamePattern::new), ..Self::default() }
    }

    /// A number that never changes is part of its name.
    pub(super) fn restore_lone_names(&self, store: &mut Store) {
        if self.lone.values().any(Option::is_some) {
            let slices = store.slices.iter_mut().flat_map(|(_, slices)| slices);
            for slice in slices.filter(|slice| slice.is_numbered) {
                slice.name = self.lone.get(&slice.name).copied().flatten().unwrap_or(slice.name);
            }
        }
    }
}

fn value(text: &str) -> Value {
    Raw(text.as_bytes()).number().unwrap_or_else(|| Value::Text(text.into()))
}

impl Importer<'_> {
    /// Adds an argument after its numbers.
    pub(in crate::read) fn add_argument(&mut self, named: &mut Named, name: NameId, value: Value) {
        let (all, mut values) = (&mut self.store.values, named.values());
        if values.end != all.len() {
            all.extend_from_within(values.clone());
        }
        self.add_value(&mut values, name, value);
        (named.start, named.end) = (values.start, values.end);
    }

    /// For a span that a program named, and not for a kernel.
    #[inline(never)]
    pub(in crate::read) fn span_name(&mut self, whole: &str) -> Result<Named, OverLimit> {
        let known = self.tables.find_name(whole);
        if let Some(name) = known.filter(|it| self.numbered.is_plain.get(it.index()) == Some(&true))
        {
            return Ok(Named::plain(name));
        }
        let (mut text, mut values, mut fault) =
            (std::mem::take(&mut self.numbered.text), 0..0, None);
        text.clear();
        let take = |piece: Piece| match piece {
            Piece::Text(more) => text += more,
            Piece::Number(label, number) => match self.name(label) {
                Ok(label) => self.add_value(&mut values, label, value(number)),
                Err(limit) => fault = Some(limit),
            },
        };
        let is_numbered = serving_steps::split(whole, take);
        fault.map_or(Ok(()), Err)?;
        self.numbered.has_sglang_steps |= is_numbered && serving_steps::is_sglang(whole);
        let is_hidden = |it: &NamePattern| it.matches(whole) && !it.matches(&text);
        let name = if !is_numbered {
            let (name, is_plain) = (self.name(whole)?, &mut self.numbered.is_plain);
            is_plain.resize(is_plain.len().max(name.index() + 1), false);
            is_plain[name.index()] = true;
            name
        } else if self.numbered.chosen.as_ref().is_some_and(is_hidden) {
            self.name(whole)?
        } else {
            let name = self.name(&text)?;
            let lone = match self.numbered.lone.get(&name) {
                Some(&first) => first.filter(|_| first == known),
                None => Some(self.name(whole)?),
            };
            self.numbered.lone.insert(name, lone);
            name
        };
        self.numbered.text = text;
        Ok(Named { name, is_numbered, start: values.start, end: values.end })
    }
}
