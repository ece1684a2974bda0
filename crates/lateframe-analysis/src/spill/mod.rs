//! Holds what grows with a trace in a temporary file, so that memory does not.

mod file;
mod sorter;

pub(crate) use sorter::{Key, Sorted, Sorter, encode, items};
