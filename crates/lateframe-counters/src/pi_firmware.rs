//! Asks a Raspberry Pi's firmware what `vcgencmd` asks it.
//!
//! The firmware slows the cores by itself, and cpufreq goes on showing the rate that Linux asked for.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use os_display::Quotable;

use crate::sysfs;

/// Newer systems keep the second for root, and open the first to the group `video`.
const DEVICES: [&str; 2] = ["../dev/vcio_gencmd", "../dev/vcio"];
/// `_IOWR(100, 0, char *)`.
const PROPERTY_CALL: u32 = 3 << 30 | (size_of::<usize>() as u32) << 16 | 100 << 8;
const COMMAND_TAG: u32 = 0x0003_0080;
const TEXT_LEN: usize = 1024;

/// A message of the mailbox with one tag. The answer takes the place of the command.
#[repr(C)]
struct Message {
    len: u32,
    status: u32,
    tag: u32,
    room: u32,
    answer_len: u32,
    error: u32,
    text: [u8; TEXT_LEN],
    end: u32,
}

impl Message {
    fn new(command: &str) -> Self {
        let (len, room, mut text) = (size_of::<Self>() as u32, TEXT_LEN as u32, [0; _]);
        text[..command.len()].copy_from_slice(command.as_bytes());
        Self { len, status: 0, tag: COMMAND_TAG, room, answer_len: 0, error: 0, text, end: 0 }
    }

    /// What follows the `=` in an answer such as `frequency(48)=1500398464`.
    fn value(&self) -> Option<&str> {
        let text = self.text.split(|&byte| byte == 0).next().filter(|_| self.error == 0)?;
        Some(str::from_utf8(text).ok()?.split_once('=')?.1.trim())
    }

    fn kilohertz(&self) -> Option<i64> {
        Some(self.value()?.parse::<i64>().ok()? / 1000).filter(|&kilohertz| kilohertz > 0)
    }

    fn flags(&self) -> Option<u32> {
        u32::from_str_radix(self.value()?.strip_prefix("0x")?, 16).ok()
    }
}

/// Holds no descriptor, since an answer takes far longer than opening the device.
pub struct PiFirmware(PathBuf);

impl PiFirmware {
    /// `None` on any other machine. The error says why it does not answer, and what to do.
    pub fn open() -> Option<Result<Self, String>> {
        let board = fs::read_to_string(sysfs::path("firmware/devicetree/base/compatible")).ok()?;
        board.starts_with("raspberrypi,").then(|| {
            let devices = DEVICES.map(|name| Self(sysfs::path(name)));
            let shown = &devices[usize::from(!devices[0].0.exists())].0;
            let problem = format!(
                "only a Raspberry Pi's firmware knows its true clock, and {} gives no answer; join \
                 the group video, and give a container that device",
                shown.maybe_quote()
            );
            devices.into_iter().find(|it| it.kilohertz().is_some()).ok_or(problem)
        })
    }

    fn ask(&self, command: &str) -> Option<Message> {
        let (device, mut message) = (File::open(&self.0).ok()?, Message::new(command));
        // SAFETY: the driver reads and writes as many bytes as the message's first word says.
        let status =
            unsafe { libc::ioctl(device.as_raw_fd(), PROPERTY_CALL as _, &raw mut message) };
        (status >= 0).then_some(message)
    }

    /// The measured clock, which all cores share.
    pub fn kilohertz(&self) -> Option<i64> {
        self.ask("measure_clock arm")?.kilohertz()
    }

    /// Bit 0 is under-voltage, 1 a capped clock, 2 throttling and 3 the soft limit on temperature.
    pub fn throttling_flags(&self) -> Option<u32> {
        self.ask("get_throttled")?.flags()
    }
}

#[cfg(test)]
mod tests {
    use super::Message;

    #[test]
    fn an_answer_gives_its_number_and_a_refusal_gives_none() {
        assert_eq!(Message::new("frequency(48)=600117184").kilohertz(), Some(600_117));
        assert_eq!(Message::new("throttled=0x50005\n").flags(), Some(0x5_0005));
        // A firmware that lacks the tag leaves the command where it was.
        for text in ["measure_clock arm", "frequency(0)=0", "error=1 error_msg=\"Not registered\""]
        {
            assert_eq!(Message::new(text).kilohertz(), None, "{text}");
        }
        assert_eq!(Message { error: 1, ..Message::new("error=2000") }.kilohertz(), None);
    }
}
