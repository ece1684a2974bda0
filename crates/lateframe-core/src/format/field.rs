//! How the fields of blocks and extended records are laid out.
//!
//! Fields follow each other without tags. Integers are LEB128, zigzagged where signed; text and
//! bytes follow their length. A payload that ends early gives zero or empty for the remaining
//! fields, and a reader ignores what follows the last field that it knows, so fields can be added.

/// Bytes that do not follow the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed;

/// The longest start of `text` that fits `limit` bytes and ends between characters.
#[inline]
pub fn truncate(text: &str, limit: usize) -> &str {
    (0..=limit.min(text.len())).rev().find_map(|end| text.get(..end)).unwrap_or("")
}

/// Appends to a buffer. Writing past its end is noticed once, in [`Output::finish`].
pub(super) struct Output<'a> {
    buffer: &'a mut [u8],
    len: usize,
}

impl<'a> Output<'a> {
    #[inline]
    pub(super) fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, len: 0 }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn byte(&mut self, byte: u8) {
        if let Some(place) = self.buffer.get_mut(self.len) {
            *place = byte;
        }
        self.len += 1;
    }

    #[inline]
    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        if let Some(place) = self.buffer.get_mut(self.len..self.len + bytes.len()) {
            place.copy_from_slice(bytes);
        }
        self.len += bytes.len();
    }

    /// Writes up to 56 bits with no loop, and zeros after them. False where it cannot.
    #[cfg(target_pointer_width = "64")]
    #[inline(always)]
    fn varint(&mut self, value: u64) -> bool {
        let Some(place) = self.buffer.get_mut(self.len..).and_then(<[u8]>::first_chunk_mut::<8>)
        else {
            return false;
        };
        if value < 0x80 {
            (place[0], self.len) = (value as u8, self.len + 1);
            return true;
        }
        if value >> 56 != 0 {
            return false;
        }
        let halves = value & 0x0fff_ffff | value << 4 & 0x0fff_ffff_0000_0000;
        let quarters = halves & 0x3fff_0000_3fff | halves << 2 & 0x3fff_0000_3fff_0000;
        let groups = quarters & 0x007f_007f_007f_007f | quarters << 1 & 0x7f00_7f00_7f00_7f00;
        let last = groups.ilog2() / 8;
        *place = (groups | 0x8080_8080_8080_8080 & ((1 << (8 * last)) - 1)).to_le_bytes();
        self.len += last as usize + 1;
        true
    }

    /// What was written, or `None` if it did not fit.
    #[inline]
    pub(super) fn finish(self) -> Option<&'a mut [u8]> {
        self.buffer.get_mut(..self.len)
    }
}

pub(super) trait Field<'a>: Sized {
    fn put(&self, out: &mut Output);
    fn take(input: &mut &'a [u8]) -> Result<Self, Malformed>;
}

impl Field<'_> for u64 {
    #[cfg_attr(target_pointer_width = "64", inline(always))]
    #[cfg_attr(not(target_pointer_width = "64"), inline)]
    fn put(&self, out: &mut Output) {
        #[cfg(target_pointer_width = "64")]
        if out.varint(*self) {
            return;
        }
        let mut rest = *self;
        while rest >= 0x80 {
            out.byte(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.byte(rest as u8);
    }

    #[inline]
    fn take(input: &mut &[u8]) -> Result<Self, Malformed> {
        match *input {
            [] => return Ok(0),
            [byte @ ..0x80, rest @ ..] => {
                *input = rest;
                return Ok((*byte).into());
            }
            _ => {}
        }
        // A run's key takes 8 bytes, and is in most records.
        #[cfg(target_pointer_width = "64")]
        if let Some((&bytes, rest)) = input.split_first_chunk()
            && let word = u64::from_le_bytes(bytes)
            && word & 0x8080_8080_8080_8080 == 0x0080_8080_8080_8080
        {
            let pairs = word & 0x007f_007f_007f_007f | word >> 1 & 0x3f80_3f80_3f80_3f80;
            let halves = pairs & 0x3fff_0000_3fff | pairs >> 2 & 0x0fff_c000_0fff_c000;
            *input = rest;
            return Ok(halves & 0x0fff_ffff | halves >> 4 & 0x00ff_ffff_f000_0000);
        }
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *input.split_off_first().ok_or(Malformed)?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Malformed)
    }
}

impl Field<'_> for u32 {
    #[inline]
    fn put(&self, out: &mut Output) {
        u64::from(*self).put(out);
    }

    #[inline]
    fn take(input: &mut &[u8]) -> Result<Self, Malformed> {
        u64::take(input)?.try_into().or(Err(Malformed))
    }
}

impl Field<'_> for i64 {
    #[inline]
    fn put(&self, out: &mut Output) {
        (((self << 1) ^ (self >> 63)) as u64).put(out);
    }

    #[inline]
    fn take(input: &mut &[u8]) -> Result<Self, Malformed> {
        let zigzag = u64::take(input)?;
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }
}

impl Field<'_> for bool {
    #[inline]
    fn put(&self, out: &mut Output) {
        out.byte(u8::from(*self));
    }

    #[inline]
    fn take(input: &mut &[u8]) -> Result<Self, Malformed> {
        Ok(u64::take(input)? != 0)
    }
}

impl<'a> Field<'a> for &'a [u8] {
    #[inline]
    fn put(&self, out: &mut Output) {
        (self.len() as u64).put(out);
        out.bytes(self);
    }

    #[inline]
    fn take(input: &mut &'a [u8]) -> Result<Self, Malformed> {
        let len = usize::try_from(u32::take(input)?).or(Err(Malformed))?;
        input.split_off(..len).ok_or(Malformed)
    }
}

impl<'a> Field<'a> for &'a str {
    #[inline]
    fn put(&self, out: &mut Output) {
        self.as_bytes().put(out);
    }

    #[inline]
    fn take(input: &mut &'a [u8]) -> Result<Self, Malformed> {
        core::str::from_utf8(Field::take(input)?).or(Err(Malformed))
    }
}

/// Unsigned integers, one after another in a field of bytes.
pub struct Numbers<'a>(pub &'a [u8]);

impl Numbers<'_> {
    /// The bytes of one.
    pub fn encode(number: u64) -> impl Iterator<Item = u8> {
        let mut bytes = [0; 10];
        let mut out = Output::new(&mut bytes);
        number.put(&mut out);
        let len = out.len();
        bytes.into_iter().take(len)
    }
}

impl Iterator for Numbers<'_> {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        self.0.first()?;
        u64::take(&mut self.0).ok()
    }
}

/// Declares an enum whose variants are numbered kinds of payload, so that the order of fields is
/// written down once for both directions. A reader gets `Unknown` for any other number.
/// The enum needs a `put_field`, by which it chooses between speed and size.
macro_rules! payloads {
    (
        $(#[$meta:meta])*
        pub enum $name:ident<$lifetime:lifetime> {
            $(
                $(#[$variant_meta:meta])*
                $kind:literal => $variant:ident {
                    $($(#[$field_meta:meta])* $field:ident: $type:ty),* $(,)?
                }
            ),* $(,)?
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum $name<$lifetime> {
            $($(#[$variant_meta])* $variant { $($(#[$field_meta])* $field: $type),* },)*
            /// A kind from a later release, which is skipped.
            Unknown { kind: u8 },
        }

        impl<$lifetime> $name<$lifetime> {
            #[inline]
            pub(super) fn kind(&self) -> u8 {
                match self {
                    $(Self::$variant { .. } => $kind,)*
                    Self::Unknown { kind } => *kind,
                }
            }

            // Inlined so that a caller with a known variant keeps only that variant's arm.
            #[inline(always)]
            pub(super) fn put_fields(&self, out: &mut Output) {
                match self {
                    $(Self::$variant { $($field),* } => { $(Self::put_field($field, out);)* })*
                    Self::Unknown { .. } => {}
                }
            }

            #[inline(always)]
            pub(super) fn take_fields(
                kind: u8,
                mut input: &$lifetime [u8],
            ) -> Result<Self, Malformed> {
                Ok(match kind {
                    $($kind => Self::$variant { $($field: Field::take(&mut input)?),* },)*
                    _ => Self::Unknown { kind },
                })
            }
        }
    };
}
pub(super) use payloads;
