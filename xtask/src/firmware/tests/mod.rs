//! The firmware tests, a file for each. One reads like this:
//!
//! ```ignore
//! pub(super) fn test(rig: &Rig) -> Result<()> {
//!     let image = rig.build("inference", Board::An386, &[])?;
//!     let run = image.run()?;
//!     image.expect(&run.lateframe(&["report", "ram.bin"])?.stdout)
//! }
//! ```

use anyhow::Result;

use super::rig::Rig;

type Test = fn(&Rig) -> Result<()>;

/// A line for each, such as `("inference", inference::test),`.
#[rustfmt::skip]
pub(super) const TESTS: &[(&str, Test)] = &[
];
