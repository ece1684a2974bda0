//! What a timeline format has to be able to draw.

use std::borrow::Cow;
use std::io;

use crate::model::{Shape, Time, Value};

/// A row of the viewer: a thread, or what passes for one.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, serde::Serialize)]
pub(super) struct Row {
    pub(super) pid: u32,
    pub(super) tid: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Form {
    #[default]
    Instant,
    Until(Time),
    NeverEnded,
}

#[derive(Default)]
pub(super) struct Item<'a> {
    pub(super) row: Row,
    pub(super) name: &'a str,
    pub(super) category: &'a str,
    pub(super) start: Time,
    pub(super) form: Form,
    pub(super) arguments: &'a [(Cow<'a, str>, &'a Value)],
    /// The flows that pass through it.
    pub(super) flows: &'a [u64],
    /// How many items are around it on its row. They are drawn after it.
    pub(super) depth: usize,
    pub(super) starts_with_parent: bool,
    /// For reading the export back.
    pub(super) shape: Option<Shape>,
    pub(super) operator: Option<&'a str>,
}

pub(super) trait Canvas {
    /// Whether flows are drawn by [`Canvas::arrow`], and not from [`Item::flows`].
    const DRAWS_ARROWS: bool;

    fn process(&mut self, pid: u32, name: &str);
    fn thread(&mut self, row: Row, name: &str);
    fn item(&mut self, item: &Item);
    fn counter(&mut self, row: Row, name: &str, time: Time, value: &Value);
    /// Joins the items that start at these places, which are in order of time.
    fn arrow(&mut self, _category: &str, _stops: &[(Time, Row)]) {}
    fn warnings(&mut self, _warnings: &[String]) {}
    fn finish(self) -> io::Result<()>;
}
