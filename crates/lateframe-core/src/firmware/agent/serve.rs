//! Takes the host's requests from a byte stream, and answers them.

use super::counting::{Event, Measured, Source, is_mode};
use super::list::List;
use super::log::Log;
use super::sections::{Caller, Section};
use super::{Agent, ITRACE_VERSION, Port, Refusal};
use crate::firmware;
use crate::format::remote::{MAX_MESSAGE_LEN, MAX_TEXT_LEN, Message, Operation, PROTOCOL, pack};
use crate::format::{BLOCK_HEADER_LEN, Numbers, block_len};

pub(super) type Inbox = List<u8, MAX_MESSAGE_LEN>;
/// A time, and an id and a value for each event.
type Results = List<u64, { 1 + 2 * super::counting::MAX_COUNTED }>;

const HOST: Option<Caller> = Some(Caller::Host);

impl<P: Port + 'static> Agent<P> {
    /// Takes bytes from the host, cut anywhere. What is not a whole and sound request is passed over.
    ///
    /// # Safety
    /// No other call of this is under way.
    pub unsafe fn receive(&self, bytes: &[u8]) {
        let Ok(port) = self.port() else { return };
        // SAFETY: the caller's promise.
        let inbox = unsafe { &mut *self.inbox.get() };
        for &byte in bytes {
            inbox.push(byte);
            while inbox.len() >= BLOCK_HEADER_LEN {
                let used = match block_len(inbox) {
                    Some(len @ ..=MAX_MESSAGE_LEN) if len > inbox.len() => break,
                    Some(len) if self.answer(inbox, port) => len,
                    _ => 1,
                };
                inbox.remove(0, used);
            }
        }
    }

    /// False if `bytes` do not start with a request.
    fn answer(&self, bytes: &[u8], port: &P) -> bool {
        let Ok(Message::Request { number, operation, arguments, text }) = Message::decode(bytes)
        else {
            return false;
        };
        let mut results = Results::new();
        let outcome = self.perform(operation, Numbers(arguments), text, &mut results);
        let status = outcome.err().map_or(0, |refusal| refusal as u32);
        let text = if operation == Operation::OPEN { port.version() } else { &[] };
        let text = text.get(..MAX_TEXT_LEN).unwrap_or(text);
        let (mut packed, mut framed) = ([0; 256], [0; MAX_MESSAGE_LEN]);
        let results = pack(results.iter().copied(), &mut packed);
        let reply = Message::Reply { number, status, results, text };
        reply.encode(&mut framed).into_iter().for_each(|framed| port.write(framed));
        true
    }

    fn perform(
        &self,
        operation: u32,
        mut arguments: Numbers,
        text: &[u8],
        results: &mut Results,
    ) -> Result<(), Refusal> {
        let port = self.port()?;
        let mut give = |result: u64| _ = results.push(result);
        let [first, second, third, mode, stid] = [(); 5].map(|()| arguments.next().unwrap_or(0));
        let mut measured = Measured::default();
        let out = Some(&mut measured);
        match operation {
            Operation::OPEN => {
                give(PROTOCOL);
                give(ITRACE_VERSION.into());
                if first != PROTOCOL {
                    return Err(Refusal::Unsupported);
                }
                give(self.open(second as u32, third)? as u64);
                give(self.pmu_capacity()?.into());
            }
            Operation::CLOSE => {
                self.close()?;
                firmware::flush(&mut |bytes| port.write(bytes));
                firmware::stop();
            }
            Operation::TIME => give(self.with(|_, _| Ok(Log::now()?.ticks()))?),
            Operation::FLUSH => {
                if self.with(|_, _| Ok(Log::now()?.has_unsent()))? {
                    firmware::flush(&mut |bytes| port.write(bytes));
                }
            }
            Operation::POLICY => self.set_policy(first as u32, second as u32, third as u32)?,
            Operation::CAPACITY => give(self.pmu_capacity()?.into()),
            Operation::RESERVE => _ = self.reserve(first as u32)?,
            Operation::REGISTER if is_mode(mode as u32) => {
                let mut event = Event::new(first as u32);
                (event.mode, event.stid) = (mode as u32, stid as u32);
                let pmu = Source::Pmu { opcode: third as u32 };
                let source = if second == 0 { pmu } else { Source::Cycles };
                give(self.with(|it, port| Ok(it.counting.add(event, source, text, port)))?.into());
            }
            Operation::REGISTER => return Err(Refusal::BadParameter),
            Operation::STID => give(self.set_stid(first as u32)?.into()),
            Operation::START_SECTION => self.start_section_of(HOST, Section::Named(text), out)?,
            Operation::END_SECTION => self.end_section_of(HOST, out)?,
            Operation::READ => self.read_events(out)?,
            Operation::MARK => self.add_marker_of(HOST, text)?,
            Operation::NAME_THREAD => self.name_thread_of(HOST, text)?,
            Operation::START_READER => self.start_reader(first as u32)?,
            Operation::END_READER => self.end_reader()?,
            _ => return Err(Refusal::Unsupported),
        }
        if (Operation::START_SECTION..=Operation::READ).contains(&operation) {
            give(measured.time_ns);
            for value in measured.values.iter().take(measured.len as usize) {
                give(value.id.into());
                give(value.value);
            }
        }
        Ok(())
    }
}
