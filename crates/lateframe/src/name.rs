//! Names, and how they become ids in a pool.

use std::borrow::Cow;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use lateframe_core::format::NameId;
use lateframe_pool::Priority;

use crate::process::{Generation, Member};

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
}

impl Name {
    /// A name made at run time.
    pub fn new(text: impl Into<String>) -> Self {
        Self { id: CachedId::new(), text: Cow::Owned(text.into()) }
    }

    /// A name that can be a `static`. In a `const` it would be looked up at every use.
    pub const fn new_static(text: &'static str) -> Self {
        Self { id: CachedId::new(), text: Cow::Borrowed(text) }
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

    #[inline]
    pub(crate) fn get_or(&self, member: &Member, define: impl FnOnce() -> NameId) -> NameId {
        u32::try_from(self.peek(member.generation)).map(NameId).unwrap_or_else(|_| {
            let id = define();
            self.0.store(member.generation.0 + u64::from(id.0), Release);
            id
        })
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

impl NameRef<'_> {
    #[inline]
    pub(crate) fn id(self, member: &Member) -> NameId {
        match self {
            Self::Text(text) => member.pool.intern_name(text, Priority::Text),
            Self::Cached(name) => name.id.get_or(member, || match &name.text {
                Cow::Borrowed(text) => member.pool.intern_name(text, Priority::Literal),
                Cow::Owned(text) => member.pool.intern_name(text, Priority::Text),
            }),
        }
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
