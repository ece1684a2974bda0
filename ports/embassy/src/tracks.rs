//! Gives each task a track with a name that no other has. A task keeps it when it is spawned again.

use core::cell::{Cell, UnsafeCell};
use core::mem::MaybeUninit;

use critical_section::{CriticalSection, Mutex};
use lateframe_core::firmware::Name;

use crate::header::TaskId;

const TRACKS: usize = match option_env!("LATEFRAME_TASKS") {
    None => 16,
    Some(text) => match usize::from_str_radix(text, 10) {
        Ok(count @ 1..=99) => count,
        _ => panic!("LATEFRAME_TASKS must be a number from 1 to 99"),
    },
};
const LONGEST_NAME: usize = 20;
/// With room for `#99`, and for a zero to end it.
const TEXT_LEN: usize = LONGEST_NAME + 4;

/// For the tasks that find no room. The reader blames no task by this name.
static SHARED: Name = Name::new("(too many names)");
static TABLE: Mutex<[Track; TRACKS]> = Mutex::new([const { Track::free() }; TRACKS]);

pub(crate) struct Track {
    /// The task's address, or 0 while the track is free.
    task: Cell<u32>,
    /// The address of the text that the name was made from.
    source: Cell<usize>,
    /// Whether the task had a timer when its last poll ended.
    pub(crate) had_timer: Cell<bool>,
    text: [Cell<u8>; TEXT_LEN],
    /// It has a value once the track has a task, and points into `text`.
    name: UnsafeCell<MaybeUninit<Name<'static>>>,
}

#[inline(never)]
fn find<'cs>(cs: CriticalSection<'cs>, address: u32) -> Option<&'cs Track> {
    TABLE.borrow(cs).iter().find(|track| track.task.get() == address)
}

/// The track of `task`, if it found room.
pub(crate) fn of<'cs>(cs: CriticalSection<'cs>, task: TaskId) -> Option<&'cs Track> {
    find(cs, task.address())
}

/// The name to record for a task with this track.
pub(crate) fn name(track: Option<&Track>) -> &'static Name<'static> {
    // SAFETY: the track is in a static, and got its name in the critical section in which it got
    // its task. The name is written again only when the task is spawned, and is read only in a
    // critical section, so no reader sees it change.
    track.map_or(&SHARED, |track| unsafe { (*track.name.get()).assume_init_ref() })
}

/// Finds a track for a task that is being spawned.
pub(crate) fn add(cs: CriticalSection, task: TaskId) {
    let Some(track) = of(cs, task).or_else(|| find(cs, 0)) else { return };
    let source = task.name().unwrap_or_default();
    let is_new = track.task.replace(task.address()) == 0;
    if track.source.replace(source.as_ptr().addr()) != source.as_ptr().addr() || is_new {
        track.rename(cs, source);
    }
}

impl Track {
    const fn free() -> Self {
        Self {
            task: Cell::new(0),
            source: Cell::new(0),
            had_timer: Cell::new(false),
            text: [const { Cell::new(0) }; TEXT_LEN],
            name: UnsafeCell::new(MaybeUninit::zeroed()),
        }
    }

    fn rename(&self, cs: CriticalSection, source: &str) {
        let mut len = 0;
        // Embassy ends the name of `main` with a zero.
        for byte in source.bytes().take(LONGEST_NAME).take_while(|&byte| byte != 0) {
            len = self.put(len, byte);
        }
        if len == 0 {
            len = self.put(len, b'@');
            for place in (0..8).rev() {
                let digit = (self.task.get() >> (4 * place) & 15) as u8;
                len = self.put(len, digit + if digit < 10 { b'0' } else { b'a' - 10 });
            }
        }
        // The digits are counted apart, since an M0 cannot divide.
        let (stem, mut tens, mut ones) = (len, b'0', b'1');
        while TABLE.borrow(cs).iter().any(|other| self.clashes_with(other)) {
            (tens, ones) = if ones == b'9' { (tens + 1, b'0') } else { (tens, ones + 1) };
            len = self.put(stem, b'#');
            if tens != b'0' {
                len = self.put(len, tens);
            }
            len = self.put(len, ones);
        }
        // SAFETY: `put` keeps `len` within the text, which is in a static and changes only here,
        // along with the name. See `name` for who reads that.
        unsafe {
            let text = core::slice::from_raw_parts(self.text.as_ptr().cast::<u8>(), len);
            (*self.name.get()).write(Name::from_bytes(text));
        }
    }

    /// Ends the text with `byte`, and returns its length.
    #[inline(never)]
    fn put(&self, at: usize, byte: u8) -> usize {
        let Some([last, end, ..]) = self.text.get(at..) else { return at };
        last.set(byte);
        end.set(0);
        at + 1
    }

    fn clashes_with(&self, other: &Self) -> bool {
        let mut pairs =
            self.text.iter().zip(&other.text).map(|(own, other)| (own.get(), other.get()));
        !core::ptr::eq(self, other)
            && pairs.find(|&(own, other)| own != other || own == 0) == Some((0, 0))
    }
}
