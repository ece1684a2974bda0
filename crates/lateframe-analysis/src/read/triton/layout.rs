//! Makes frames of the requests, and lays their phases out on tracks.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::requests::{Requests, Stamp};
use crate::model::{FrameId, FrameStep, NameId, Process, ProcessId, Time};
use crate::read::import::{Details, Importer, Kind, Lanes, OverLimit, Place, Slice};

/// How deep ensembles and scripts may call each other.
const MOST_ANCESTORS: usize = 64;
/// How many steps of one request are looked at that run side by side.
const MOST_BRANCHES: usize = 64;
const PARTS: [&str; 3] = ["input", "infer", "output"];

/// What a stamp's name means.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    /// The server's wait for a request that had yet to come.
    Idle,
    Queued,
    /// One of the four that bound the computation's parts.
    Compute(usize),
    /// Of a span with this name.
    Start(NameId),
    End(NameId),
    Other,
}

/// A stage of one request.
struct Phase {
    name: NameId,
    edges: [Time; 4],
    frame: Option<Place>,
    /// For a computation, its model, and when it joined that model's queue.
    model: Option<(NameId, Option<Time>)>,
}

struct Layout<'a, 'b> {
    import: &'a mut Importer<'b>,
    process: ProcessId,
    meanings: FxHashMap<NameId, Meaning>,
    /// For a model and a word, the name made of the two.
    names: FxHashMap<(NameId, &'static str), NameId>,
    /// The stages that are no model's.
    receive: NameId,
    reply: NameId,
    phases: Vec<Phase>,
    /// The row of the spans that only describe a request, and details that give them no self time.
    summaries: (usize, Option<Place>),
}

/// Returns how many requests lack their parent.
pub(super) fn lay_out(mut requests: Requests, import: &mut Importer) -> Result<u64, OverLimit> {
    let mut layout = Layout::new(import)?;
    let unknown = layout.import.name("(unknown model)")?;
    requests.stamps.sort_by_key(|it| (it.request, it.time));
    let each = || requests.stamps.chunk_by(|a, b| a.request == b.request);
    let mut frames = vec![None; requests.all.len()];
    for stamps in each().filter(|it| requests.all[it[0].request as usize].parent.is_none()) {
        let request = &requests.all[stamps[0].request as usize];
        let model = layout.import.tables[request.model.unwrap_or(unknown)].into();
        let run = layout.import.run(model, request.key.0.into())?;
        let id = FrameId { run, id: request.key.1 };
        frames[stamps[0].request as usize] =
            layout.frame(id, stamps, request.attributes.clone())?;
    }
    let mut orphans = 0;
    for stamps in each() {
        let parent = |&at: &u32| {
            let request = &requests.all[at as usize];
            requests.places.get(&(request.key.0, request.parent?)).copied()
        };
        let mut line = std::iter::successors(Some(stamps[0].request), parent).take(MOST_ANCESTORS);
        let frame = line.find_map(|at| frames[at as usize]);
        let request = &requests.all[stamps[0].request as usize];
        orphans += u64::from(frame.is_none() && request.parent.is_some());
        layout.request(request.model.unwrap_or(unknown), frame, stamps)?;
    }
    drop(requests);
    layout.finish().map(|()| orphans)
}

impl<'a, 'b> Layout<'a, 'b> {
    fn new(import: &'a mut Importer<'b>) -> Result<Self, OverLimit> {
        let process = import.tables.add_process(Process { pid: 0, name: "tritonserver".into() });
        let domain = import.tables.domain("cpu");
        let row = import.add_track("requests".into(), domain, Some((process, 0)))?;
        let details =
            import.store.add_details(&Details { inner_ns: u64::MAX, ..Details::default() });
        let (receive, reply) = (import.name("HTTP receive")?, import.name("reply")?);
        let (meanings, names, phases) = Default::default();
        Ok(Self {
            import,
            process,
            meanings,
            names,
            receive,
            reply,
            phases,
            summaries: (row, details),
        })
    }

    fn meaning(&mut self, name: NameId) -> Result<Meaning, OverLimit> {
        if let Some(&meaning) = self.meanings.get(&name) {
            return Ok(meaning);
        }
        let text = self.import.tables[name].to_owned();
        let mut span = |stem: &str| match stem {
            "HTTP_RECV" => Ok(self.receive),
            "HTTP_SEND" => self.import.name("HTTP send"),
            "GRPC_SEND" => self.import.name("gRPC send"),
            _ => self.import.name(stem),
        };
        let meaning = match (text.as_str(), text.rsplit_once('_')) {
            ("GRPC_WAITREAD_START", _) => Meaning::Idle,
            ("QUEUE_START", _) => Meaning::Queued,
            ("COMPUTE_START", _) => Meaning::Compute(0),
            ("COMPUTE_INPUT_END", _) => Meaning::Compute(1),
            ("COMPUTE_OUTPUT_START", _) => Meaning::Compute(2),
            ("COMPUTE_END", _) => Meaning::Compute(3),
            (_, Some((stem, "START"))) => Meaning::Start(span(stem)?),
            (_, Some((stem, "END"))) => Meaning::End(span(stem)?),
            _ => Meaning::Other,
        };
        Ok(*self.meanings.entry(name).or_insert(meaning))
    }

    fn name(&mut self, model: NameId, word: &'static str) -> Result<NameId, OverLimit> {
        if let Some(&name) = self.names.get(&(model, word)) {
            return Ok(name);
        }
        let name = self.import.name(&format!("{} {word}", &self.import.tables[model]))?;
        Ok(*self.names.entry((model, word)).or_insert(name))
    }

    /// Its reply is often sent before its computation ends, so it lasts until its last stamp.
    fn frame(
        &mut self,
        id: FrameId,
        stamps: &[Stamp],
        attributes: std::ops::Range<usize>,
    ) -> Result<Option<Place>, OverLimit> {
        let (mut times, mut has_ended) = (None, false);
        let whole = self.import.name("REQUEST")?;
        for &Stamp { name, time, .. } in stamps {
            let meaning = self.meaning(name)?;
            has_ended |= meaning == Meaning::End(whole);
            if meaning != Meaning::Idle {
                times.get_or_insert((time, time)).1 = time;
            }
        }
        let ending = has_ended.then_some(FrameStep::Finish);
        Ok(times.and_then(|times| self.import.frames.add_whole(id, times, ending, attributes)))
    }

    fn request(
        &mut self,
        model: NameId,
        frame: Option<Place>,
        stamps: &[Stamp],
    ) -> Result<(), OverLimit> {
        let (mut queued, mut compute, mut open) = (None, [None; 4], FxHashMap::default());
        for &Stamp { name, time, .. } in stamps {
            match self.meaning(name)? {
                Meaning::Queued => queued = queued.or(Some(time)),
                Meaning::Compute(at) => compute[at] = Some(time),
                Meaning::Start(name) => _ = open.insert(name, time),
                Meaning::End(name) => match open.remove(&name) {
                    Some(start) if name == self.receive => {
                        self.phases.push(Phase {
                            name,
                            edges: [start, start, time, time],
                            frame,
                            model: None,
                        });
                    }
                    Some(start) if &self.import.tables[name] == "REQUEST" => {
                        let name = self.name(model, "request")?;
                        self.summarise(name, start, time);
                    }
                    Some(start) => self.summarise(name, start, time),
                    None => {}
                },
                Meaning::Idle | Meaning::Other => {}
            }
        }
        // An ensemble, and a request that the cache answers, have no computation.
        let Some((start, end)) = compute[0].zip(compute[3]).filter(|(start, end)| start <= end)
        else {
            return Ok(());
        };
        let queued = queued.filter(|&time| time <= start);
        if let Some(queued) = queued {
            let name = self.name(model, "queue")?;
            self.summarise(name, queued, start);
        }
        let infer = compute[1].unwrap_or(start).clamp(start, end);
        let edges = [start, infer, compute[2].unwrap_or(end).clamp(infer, end), end];
        let name = self.name(model, "compute")?;
        self.phases.push(Phase { name, edges, frame, model: Some((model, queued)) });
        Ok(())
    }

    fn summarise(&mut self, name: NameId, start: Time, end: Time) {
        let (row, details) = self.summaries;
        self.import.push(row, Slice { details, ..Slice::new(Kind::Overlay, name, start, end) });
    }

    /// The sending overlaps the computation's end or not, by chance. So the last stage is whatever
    /// follows the last computation.
    fn add_replies(&mut self) {
        let computed = self.phases.iter().filter(|it| it.model.is_some());
        let ends =
            computed.filter_map(|it| Some((it.frame?, it.edges[3]))).into_grouping_map().max();
        for (frame, start) in ends.into_iter().sorted_unstable() {
            let end = self.import.frames.end(frame).max(start);
            let edges = [start, start, end, end];
            self.phases.push(Phase { name: self.reply, edges, frame: Some(frame), model: None });
        }
    }

    fn finish(mut self) -> Result<(), OverLimit> {
        self.add_replies();
        self.import.store.sort_row(self.summaries.0);
        let (mut phases, mut lanes) = (std::mem::take(&mut self.phases), FxHashMap::default());
        phases.sort_by_key(|it| (it.edges, it.name));
        // For each frame, the row and the times of the outputs that may still be going on.
        let mut outputs = FxHashMap::default();
        // The requests of a batch have the same stamps.
        for batch in
            phases.chunk_by(|a, b| (a.edges, a.name) == (b.edges, b.name) && a.model.is_some())
        {
            let Phase { name, edges, model, .. } = batch[0];
            let lanes = lanes.entry(name).or_insert_with(|| {
                let text = &self.import.tables[model.map_or(name, |it| it.0)];
                let name = if model.is_some() { format!("{text} instance") } else { text.into() };
                Lanes::new(name, self.process)
            });
            let row = lanes.take(edges[0], edges[3], self.import)?;
            let resource = model.map(|it| self.name(it.0, "queue")).transpose()?;
            for &Phase { frame, model, .. } in batch {
                self.import.push(
                    row,
                    Slice { frame, ..Slice::new(Kind::Nested, name, edges[0], edges[3]) },
                );
                if let Some((frame, queued)) = frame.zip(model.and_then(|it| it.1)) {
                    // A step of an ensemble hands its result on before its computation ends.
                    let earlier: &mut Vec<_> = outputs.entry(frame).or_default();
                    earlier.retain(|&(_, _, end)| end > queued);
                    let giver = earlier
                        .iter()
                        .find(|&&(_, start, _)| start <= queued)
                        .map_or(row, |it| it.0);
                    earlier.push((row, edges[2], edges[3]));
                    earlier.drain(..earlier.len().saturating_sub(MOST_BRANCHES));
                    let step =
                        FrameStep::Ready { stage: name, resource, track: self.import.track(giver) };
                    self.import.frames.add_step(frame, queued, step);
                }
            }
            let Some((model, _)) = model else {
                batch[0].frame.and_then(|it| outputs.remove(&it));
                continue;
            };
            for (word, times) in PARTS.into_iter().zip(edges.windows(2)) {
                let name = self.name(model, word)?;
                self.import.push(row, Slice::new(Kind::Nested, name, times[0], times[1]));
            }
        }
        Ok(())
    }
}
