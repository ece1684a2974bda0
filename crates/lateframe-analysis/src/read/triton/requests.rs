//! Gathers the fragments that share an id, which may come in any order.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::model::{NameId, Time, Value};
use crate::read::import::Importer;
use crate::read::json::{Flaw, Raw};

const KEYS: [&str; 6] =
    ["id", "timestamps", "model_name", "model_version", "request_id", "parent_id"];
/// A request has each of these once, and starts with one of them.
const FIRST_STAMPS: [&[u8]; 3] = [b"HTTP_RECV_START", b"GRPC_WAITREAD_START", b"REQUEST_START"];

pub(super) fn place(key: &[u8]) -> Option<usize> {
    KEYS.iter().position(|it| it.as_bytes() == key)
}

/// An id, with the count of the server's restarts before it.
pub(super) type Key = (u32, u64);

#[derive(Default)]
pub(super) struct Request {
    pub(super) key: Key,
    /// The ensemble or the script that made it.
    pub(super) parent: Option<u64>,
    pub(super) model: Option<NameId>,
    pub(super) attributes: Range<usize>,
    /// A bit for each of `FIRST_STAMPS`, and one for its model.
    seen: u8,
}

#[derive(Clone, Copy)]
pub(super) struct Stamp {
    /// In `Requests::all`.
    pub(super) request: u32,
    pub(super) name: NameId,
    pub(super) time: Time,
}

#[derive(Default)]
pub(super) struct Requests {
    pub(super) all: Vec<Request>,
    pub(super) places: FxHashMap<Key, u32>,
    pub(super) stamps: Vec<Stamp>,
    pub(super) incomplete: u64,
    restarts: u32,
}

fn whole_number(raw: Raw) -> Option<u64> {
    raw.scaled(0)?.try_into().ok()
}

impl Requests {
    pub(super) fn stamp_count(&self) -> u64 {
        self.stamps.len() as u64
    }

    pub(super) fn add(&mut self, fragment: [Raw; 6], import: &mut Importer) -> Result<(), Flaw> {
        let [id, stamps, model, version, request_id, parent] = fragment;
        let Some(id) = whole_number(id) else {
            self.incomplete += 1;
            return Ok(());
        };
        if !model.is_absent() {
            let at = self.find(id, 1 << FIRST_STAMPS.len());
            let request = &mut self.all[at as usize];
            request.model = Some(import.name(&model.text())?);
            request.parent = whole_number(parent).filter(|&it| it != 0);
            let request_id =
                (!request_id.is_absent()).then(|| Value::Text(request_id.text().into()));
            let version = whole_number(version).map(|it| Value::Text(it.to_string()));
            for (name, value) in [(KEYS[3], version), (KEYS[4], request_id)] {
                let (name, Some(value)) = (import.name(name)?, value) else { continue };
                import.add_value(&mut request.attributes, name, value);
            }
        }
        for [name, time] in stamps.items().map(|it| it.pick(["name", "ns"])) {
            let Some(time) = time.nanoseconds(0).filter(|_| !name.is_absent()) else {
                self.incomplete += 1;
                continue;
            };
            let once =
                FIRST_STAMPS.iter().position(|it| *it == name.bare()).map_or(0, |at| 1 << at);
            let request = self.find(id, once);
            self.stamps.push(Stamp { request, name: import.name(&name.text())?, time: Time(time) });
        }
        Ok(())
    }

    /// A request that has `once` already is from before a restart, in files that were joined.
    fn find(&mut self, id: u64, once: u8) -> u32 {
        loop {
            let at = *self.places.entry((self.restarts, id)).or_insert_with_key(|&key| {
                self.all.push(Request { key, ..Request::default() });
                self.all.len() as u32 - 1
            });
            let seen = &mut self.all[at as usize].seen;
            if *seen & once == 0 {
                *seen |= once;
                return at;
            }
            self.restarts += 1;
        }
    }
}
