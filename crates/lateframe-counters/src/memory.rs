//! A process's memory, from `/proc/PID/statm`.

use std::io::Write;

/// One column in bytes, of the process `pid` or for 0 of this one. Never allocates.
///
/// The file is opened each time, since a forked child must not read its parent's.
pub(crate) fn read(pid: u32, column: usize) -> Option<u64> {
    let (mut path, mut text) = ([0u8; 32], [0u8; 160]);
    match pid {
        0 => write!(&mut path[..], "/proc/self/statm"),
        _ => write!(&mut path[..], "/proc/{pid}/statm"),
    }
    .ok()?;
    // SAFETY: the path ends in a zero, the read stays inside `text`, and the descriptor is ours.
    let (len, page) = unsafe {
        let file = libc::open(path.as_ptr().cast(), libc::O_RDONLY | libc::O_CLOEXEC);
        if file < 0 {
            return None;
        }
        let len = libc::read(file, text.as_mut_ptr().cast(), text.len());
        libc::close(file);
        (usize::try_from(len).ok()?, libc::sysconf(libc::_SC_PAGESIZE) as u64)
    };
    // A process that has exited shows zeros until it is waited for.
    let text = str::from_utf8(&text[..len]).ok().filter(|text| !text.starts_with("0 "))?;
    Some(text.split_whitespace().nth(column)?.parse::<u64>().ok()? * page)
}
