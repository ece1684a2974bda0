//! The GPUs' side: kernels, copies, memsets and graphs.

use lateframe_core::cuda::COPIES;

use super::export::Export;
use super::{Builder, launch_id, pid};
use crate::model::{NameId, Value};
use crate::read::database::Cell;
use crate::read::import::{Details, Kind, Named, OverLimit};

/// The values of `copyKind` that come after CUPTI's own.
const UNIFIED_COPIES: [&str; 3] =
    ["Memcpy HtoD (unified)", "Memcpy DtoH (unified)", "Memcpy DtoD (unified)"];

type Naming = fn(&mut Builder, Cell) -> Result<NameId, OverLimit>;

/// Each with the column that its work is named from. By default a graph's kernels are not listed,
/// and the last is the only record of their time.
const TABLES: [(&str, &str, Naming); 4] = [
    ("CUPTI_ACTIVITY_KIND_KERNEL", "demangledName|shortName|mangledName|name", |builder, name| {
        builder.name(name, |whole| whole)
    }),
    ("CUPTI_ACTIVITY_KIND_MEMCPY", "copyKind?", |builder, kind| {
        let name = kind
            .integer()
            .and_then(|it| COPIES.iter().chain(&UNIFIED_COPIES).nth(it.try_into().ok()?));
        builder.import.name(name.unwrap_or(&COPIES[0]))
    }),
    ("CUPTI_ACTIVITY_KIND_MEMSET", "start", |builder, _| builder.import.name("Memset")),
    ("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", "graphId?", |builder, id| {
        builder.import.name(&format!("Graph {}", id.integer().unwrap_or(0)))
    }),
];

impl Builder<'_> {
    pub(super) fn read_devices(&mut self, export: &mut Export) -> Result<(), OverLimit> {
        let bytes_name = self.import.name("bytes")?;
        for (table, name, naming) in TABLES {
            let columns = [
                "start",
                "end",
                name,
                "bytes?",
                "correlationId?",
                "globalPid?",
                "deviceId?",
                "streamId?",
            ];
            export.scan(
                table,
                &columns,
                |[start, end, name, bytes, correlation, stream @ ..]| {
                    let Some(times) = self.times(start, end) else { return Ok(()) };
                    let stream = stream.map(|it| it.integer().unwrap_or(0));
                    let (row, mut named) =
                        (self.stream(stream)?, Named::plain(naming(self, name)?));
                    if let Some(bytes) = bytes.integer() {
                        self.import.add_argument(&mut named, bytes_name, Value::Signed(bytes));
                    }
                    let details =
                        Details { launch: launch_id(stream[0], correlation), ..Details::default() };
                    let slice = self.import.store.slice(Kind::Free, named, times, details);
                    self.import.push(row, slice);
                    Ok(())
                },
            )?;
        }
        Ok(())
    }

    /// Named as `record --cuda` names them.
    #[inline]
    fn stream(&mut self, key: [i64; 3]) -> Result<usize, OverLimit> {
        if let Some(&row) = self.streams.get(&key) {
            return Ok(row);
        }
        let [process, device, stream] = key;
        let domain = self.import.tables.domain(&format!("gpu {device}"));
        let row =
            self.import.add_track(format!("stream {stream} of {}", pid(process)), domain, None)?;
        Ok(*self.streams.entry(key).or_insert(row))
    }
}
