//! Goes through objects and arrays that may be too large to hold.

use super::scalar::Raw;
use super::window::{Fault, Flaw, Window};

impl Window {
    /// Calls `visit` with each key of the next object. It must take that key's value.
    pub(in crate::read) fn for_each_field(
        &mut self,
        mut visit: impl FnMut(&mut Self, &[u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if !self.take(b'{')? {
            return Err(self.unexpected("an object"));
        }
        while !self.take(b'}')? {
            let key = self.value(|parser| Ok(parser.next_bytes()?.to_vec()))?;
            if !self.take(b':')? {
                return Err(self.unexpected("`:`"));
            }
            visit(self, &key)?;
            if !self.take(b',')? && self.peek()? != Some(b'}') {
                return Err(self.unexpected("`,` or `}`"));
            }
        }
        Ok(())
    }

    /// Calls `visit` before each item of the next array. Writers that append leave a comma before the `]`.
    #[inline(always)]
    pub(in crate::read) fn for_each_item(
        &mut self,
        mut visit: impl FnMut(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if !self.take(b'[')? {
            return Err(self.unexpected("an array"));
        }
        while !self.take(b']')? {
            visit(self)?;
            if !self.take(b',')? && self.peek()? != Some(b']') {
                return Err(self.unexpected("`,` or `]`"));
            }
        }
        Ok(())
    }

    /// Calls `visit` before each record of the rest of the file, be they in arrays or one on each line.
    #[inline(always)]
    pub(in crate::read) fn for_each_record(
        &mut self,
        mut visit: impl FnMut(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        while let Some(first) = self.peek()? {
            match first {
                b'[' => self.for_each_item(&mut visit)?,
                _ => visit(self)?,
            }
            self.take(b',')?;
        }
        Ok(())
    }

    /// Gives `take` the next value whole.
    #[inline(always)]
    pub(in crate::read) fn raw<T>(
        &mut self,
        mut take: impl FnMut(Raw) -> Result<T, Flaw>,
    ) -> Result<T, Fault> {
        self.value(|parser| take(Raw::next(parser)?))
    }

    /// Gives `take` the values of these keys in the next object, which is parsed only once.
    #[inline(always)]
    pub(in crate::read) fn record<const N: usize>(
        &mut self,
        place: impl Fn(&[u8]) -> Option<usize>,
        mut take: impl FnMut([Raw; N]) -> Result<(), Flaw>,
    ) -> Result<(), Fault> {
        self.value(|parser| {
            let (mut values, mut key) = ([Raw::default(); N], parser.next_object_bytes()?);
            while let Some(at) = key.map(&place) {
                let value = Raw::next(parser)?;
                at.inspect(|&at| values[at] = value);
                key = parser.next_key_bytes()?;
            }
            take(values)
        })
    }
}
