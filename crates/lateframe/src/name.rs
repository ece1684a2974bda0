//! Names, and how they become ids in a pool.

use std::borrow::Cow;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use lateframe_core::format::{Block, NameId};
use lateframe_pool::Priority;

use crate::process::{Generation, Member};
use crate::tap::{self, Label};
use crate::thread::Namer;

/// A name that is looked up once, so it costs no more to use than a literal in a macro.
///
/// ```
/// let layers: Vec<_> = (0..8).map(|n| lateframe::Name::new(format!("conv_{n}"))).collect();
/// for layer in &layers {
///     let _span = lateframe::span(layer);
/// }
/// ```
#[derive(Debug)]
pub struct Name {
    pub(crate) id: CachedId,
    text: Cow<'static, str>,
    hash: u64,
}

impl Name {
    /// A name made at run time.
    pub fn new(text: impl Into<String>) -> Self {
        let text = text.into();
        Self { id: CachedId::new(), hash: tap::hash(&text), text: Cow::Owned(text) }
    }

    /// A name that can be a `static`. In a `const` it would be looked up at every use.
    pub const fn new_static(text: &'static str) -> Self {
        Self { id: CachedId::new(), text: Cow::Borrowed(text), hash: tap::hash(text) }
    }
}

/// An id in one pool. Stored as the pool's generation plus the id, so that one subtraction and one
/// comparison say both that it is current and that it is small.
#[derive(Debug)]
pub(crate) struct CachedId(AtomicU64);

impl CachedId {
    pub(crate) const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    /// The id if it is from `generation`, and else a number above any id.
    #[inline(always)]
    pub(crate) fn peek(&self, generation: Generation) -> u64 {
        self.0.load(Acquire).wrapping_sub(generation.0)
    }

    #[inline(always)]
    pub(crate) fn get_or(&self, member: &Member, define: impl FnOnce() -> NameId) -> NameId {
        match u32::try_from(self.peek(member.generation)) {
            Ok(id) => NameId(id),
            Err(_) => self.set(member, define),
        }
    }

    /// Stores a block that has no id, once in each pool.
    #[inline(always)]
    pub(crate) fn define_once<'a>(&self, member: &Member, block: impl FnOnce() -> Block<'a>) {
        self.get_or(member, || {
            member.pool.define(block());
            NameId::NONE
        });
    }

    #[cold]
    #[inline(never)]
    fn set(&self, member: &Member, define: impl FnOnce() -> NameId) -> NameId {
        let id = define();
        self.0.store(member.generation.0 + u64::from(id.0), Release);
        id
    }
}

/// Text or a [`Name`]. Text is copied the first time, and hashed each time to find it again.
pub trait AsName {
    #[doc(hidden)]
    fn as_name(&self) -> NameRef<'_>;
}

/// It cannot be named outside this crate, which seals [`AsName`].
#[derive(Clone, Copy, Debug)]
#[allow(unnameable_types, missing_docs)]
pub enum NameRef<'a> {
    Text(&'a str),
    Cached(&'a Name),
}

/// Keeps a name off the hot path. It is added to the cached id of a span that is counted, and stands
/// alone for a name that is not in the table.
const SLOW: u32 = 1 << 31;

impl<'a> NameRef<'a> {
    #[inline]
    pub(crate) fn label(self) -> Label<'a> {
        match self {
            Self::Text(text) => Label::new(text),
            Self::Cached(name) => Label { text: &name.text, hash: name.hash },
        }
    }

    #[inline(always)]
    pub(crate) fn id(self, namer: &mut Namer) -> NameId {
        let in_table = match self {
            Self::Text(text) => namer.pool.intern_name(text, Priority::Text),
            Self::Cached(name) => {
                let cached = name.id.get_or(namer, || {
                    let is_literal = matches!(name.text, Cow::Borrowed(_));
                    let priority = if is_literal { Priority::Literal } else { Priority::Text };
                    match namer.pool.intern_name(&name.text, priority) {
                        Some(id) => NameId(id.0 | if self.is_counted(namer) { SLOW } else { 0 }),
                        None => NameId(SLOW),
                    }
                });
                Some(NameId(cached.0 & !SLOW)).filter(|&id| id != NameId::NONE)
            }
        };
        in_table.unwrap_or_else(|| namer.inline_name(self.label()))
    }

    /// Whether the recording asks for counters on spans of this name.
    #[inline]
    pub(crate) fn is_counted(self, member: &Member) -> bool {
        member.counters.as_ref().is_some_and(|counters| match self {
            Self::Text(text) => counters.counts_span(text),
            Self::Cached(name) => counters.counts_span(&name.text),
        })
    }
}

impl AsName for Name {
    #[inline(always)]
    fn as_name(&self) -> NameRef<'_> {
        NameRef::Cached(self)
    }
}

impl<T: AsName + ?Sized> AsName for &T {
    #[inline(always)]
    fn as_name(&self) -> NameRef<'_> {
        T::as_name(self)
    }
}

macro_rules! text_as_name {
    ($($type:ty),*) => {$(
        impl AsName for $type {
            #[inline(always)]
            fn as_name(&self) -> NameRef<'_> {
                NameRef::Text(self)
            }
        }
    )*};
}

text_as_name!(str, String, Cow<'_, str>, Box<str>, std::sync::Arc<str>);
