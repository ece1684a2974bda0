// What `../data.rs` writes, as far as the page reads it. `docs/report.md` describes `Figures`.

interface PageData {
  report: Figures;
  /** The options that decide what a frame is. */
  frame_span: string | null;
  warmup_frames: number | null;
  /** What follows "Spans" in that table's title. */
  with_apart: string;
  /** Whether their figures must not be pooled. */
  has_unlike_runs: boolean;
  /** For each of `report.causes`. */
  cause_labels: string[];
  /** For `report.causes_not_kept`. */
  not_kept_label: string;
  /** Whether a board's scheduler metered the stages. */
  is_board: boolean;
  /** For each of `report.shapes`. */
  shape_texts: string[];
  /** For each of `report.health.losses`. */
  loss_labels: [track: string, period: string][];
  /** For each of `report.holes`. The id is text, since it may not fit a double. */
  hole_labels: Record<"run" | "id" | "kind" | "cause", string>[];
  /** For each of `report.runs`. */
  runs: RunColumns[];
  stories: Story[];
  flames: Flame[];
}

/** Times are for one delay, on average. */
interface Flame {
  name: string;
  depth: number;
  start_ns: number;
  late_ns: number;
  on_time_ns: number;
}

/** The columns are of a run's finished and dropped frames and of the others that are late, as they began. */
interface RunColumns {
  label: string;
  /** The deadline, or with none, where outliers begin. */
  limit_ns: number | null;
  /** What `start_steps` and `latencies` count in. */
  unit_ns: number;
  /** Each is the difference from the one before, and is followed by a space. */
  id_steps: string;
  start_steps: number[];
  latencies: number[];
  /** A place in `report.causes`, or -1 for none, -2 warm-up, -3 sampled and -4 held up. */
  causes: number[];
  /** Places in the columns. */
  dropped: number[];
  late_dropped: number[];
  unfinished: number[];
  cancelled: number[];
  late: [at: number, over_ns: number][];
  /** The place among the stories of its median on-time frame. */
  typical: number | null;
  /** The ids of the frames that are in the trace and not in the columns, each followed by a space. */
  other_ids: string;
  /** A board kept its worst frames, so that none of them is typical. */
  keeps_worst: boolean;
  /** Its typical times come from a board's statistics. */
  has_means: boolean;
  sifted: Sifted | null;
}

/** Of a run whose recording kept the detail of only some frames. */
interface Sifted {
  frames: number;
  kept: number;
  /** The first and the last of all its frames, where they are known to have no gap. */
  ids: [string, string] | null;
  /** Of all its frames. */
  latencies: [ns: number, frames: number][];
}

interface Story {
  run: number;
  at: number;
  latency_ns: number;
  /** The wait for a milestone, where `rows` are of that and not of the whole frame. */
  milestone: string | null;
  /** The length of `rows`, and its limit. */
  ns: number;
  limit_ns: number | null;
  text: string;
  stacks: [title: string, calls: string[]][];
  cure: string | null;
  rows: Part[];
  mentions?: Mention[];
  devices?: DeviceShare[];
}

/** Another frame that a story names. `run` is a label. */
type Mention = Record<"words" | "run" | "id", string>;

interface DeviceShare {
  domain: string;
  ns: number;
  share: number;
  overhang_ns: number;
}

type Kind = "run" | "off_cpu" | "queue" | "other_work" | "gap";

interface Part {
  label: string;
  kind: Kind;
  ns: number;
  typical_ns: number | null;
  is_notable: boolean;
}

type Statistic = "min" | "mean" | "p50" | "p90" | "p99" | "p999" | "max";
type Times = Record<`${Statistic}_ns`, number | null>;

type Cadence = Record<
  "freezes" | "late_wake_ups" | "skipped_periods" | "missing_ids",
  number | null
>;

interface FrameFigures {
  count: number;
  late: number | null;
  with_deadline: number;
  with_own_deadline: number;
  late_dropped: number;
  late_unfinished: number;
  late_cancelled: number;
  cancelled: number;
  dropped: number;
  unfinished: number;
  deadline_ns: number | null;
  throughput_hz: number | null;
  latency: Times;
  interval: Times & { count: number | null };
  cadence: Cadence;
  overhang: Times & { count: number };
  device: Times;
  warmup: { count: number; dropped: number; latency: Times };
  sampled: { count: number; dropped: number; latency: Times };
  held_up: { count: number; latency: Times };
  drop_reasons: { reason: string; count: number }[];
}

interface RunFigures extends FrameFigures {
  name: string;
  instance: number;
  workers: number;
}

interface LegRow extends Times {
  count: number;
  late: number | null;
  deadline_ns: number | null;
}

interface Total {
  name: string;
  domain: string;
  count: number;
  total_ns: number;
}

interface StageRow extends Total, Times {
  run: string | null;
  wait: Times;
  batches?: { count: number; size: { mean: number; max: number | null }; fill: Times };
}

interface SpanRow extends Total, Times {
  stage: string | null;
  self_ns: number;
  thread: ThreadUse | null;
  counters: CounterRow[];
}

interface CounterRow extends Record<"min" | "mean" | "max" | "total", number | null> {
  name: string;
  domain: string;
  unit: string;
  status: "exact" | "scaled" | "unavailable";
  coverage: number;
  count: number;
  per_second?: number;
  per_frame?: number;
}

interface ThreadUse {
  count: number;
  cpu_ns: number;
  off_cpu_ns: number;
  blocks: number;
  preemptions: number;
  minor_faults: number;
  major_faults: number;
  /** Those of unknown kind. */
  switches: number;
}

interface TrackRow {
  name: string;
  process: string | null;
  spans: number;
  busy_ns: number;
  utilisation: number | null;
}

interface CauseRow {
  late: number;
  dropped: number;
  occurrences: number | null;
  /** Parsing rounds an id above 2^53. */
  worst: { run: string; instance?: number; id: number };
  worst_latency_ns: number | null;
}

interface Health {
  events: number;
  discarded_events: number;
  lost_events: number | null;
  losses: { kind: string; events: number | null }[];
  unfinished_spans: number;
  surplus_ends: number;
  intact: boolean;
  trace_bytes: number | null;
  clocks: {
    source: string;
    hertz: number;
    domain: string;
    reference: string;
    error_ns: number | null;
    drift_ppm?: number | null;
  }[];
  cost: {
    span_ns: number;
    events_ns: number;
    frame_ns: number | null;
    setup_ns: number;
    drain_cpu_ns: number | null;
  } | null;
  warnings: string[];
}

interface Figures {
  traces: string[];
  duration_ns: number;
  frames: FrameFigures;
  runs: RunFigures[];
  milestones: { run: string; name: string; first: LegRow; gap: LegRow }[];
  holes: { start_ns: number; ns: number; skipped_periods: number; missing_ids: number | null }[];
  stages: StageRow[];
  spans: SpanRow[];
  operators: (Total & { layers: number })[];
  domains: { name: string; tracks: TrackRow[] }[];
  counters: CounterRow[];
  frame_counters: CounterRow[];
  markers: { name: string; count: number }[];
  causes: CauseRow[];
  causes_not_kept?: { late: number; dropped: number };
  health: Health;
}
