//! Saves a copy of a recording that goes on.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use super::earlier::{create_draft, partial_path, put_in_place, spare_if_no_trace};
use super::trace_ends::is_being_written;
use super::{Leftovers, Reached, Recording, trace_file};
use crate::os;

/// A snapshot starts again if the trace is sifted meanwhile.
const ATTEMPTS: usize = 100;

impl Recording {
    /// Saves all that it holds at this moment as a closed trace: with `since_ns`, what began from then on.
    pub fn snapshot(&self, output: &Path, since_ns: Option<u64>) -> io::Result<()> {
        let output = trace_file::resolve(output)?;
        let draft = partial_path(&output);
        if output == self.output
            || [&output, &draft].iter().flat_map(File::open).any(|it| is_being_written(&it))
        {
            let why = "a recording is writing that file; choose another name";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, why));
        }
        let attempt = || {
            let trace = self.open_trace()?;
            let leftovers =
                Leftovers::take(self, Some(trace.inode()), since_ns, &mut Reached::default())?;
            Ok(leftovers.filter(|it| it.is_current(self)).map(|leftovers| (trace, leftovers)))
        };
        let found: Option<io::Result<_>> = (0..ATTEMPTS).find_map(|_| attempt().transpose());
        let (mut trace, leftovers) =
            found.ok_or(io::Error::other("the trace keeps being replaced"))??;
        if leftovers.trace_len + leftovers.blocks.len() as u64 > os::file_size_limit() {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        let mut source = trace.file()?;
        source.rewind()?;

        spare_if_no_trace(&draft)?;
        // A new copy of a private trace is private too.
        let mut file = create_draft(&draft, if output.exists() { &output } else { &self.output })?;
        io::copy(&mut source.take(leftovers.trace_len), &mut file)
            .and_then(|_| file.write_all(&leftovers.blocks))
            .and_then(|()| put_in_place(&draft, &output))
            .inspect_err(|_| drop(fs::remove_file(&draft)))
    }
}
