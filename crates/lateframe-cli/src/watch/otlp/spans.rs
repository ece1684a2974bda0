//! A late frame as OpenTelemetry spans: one for the frame, and one inside it for each stage.

use std::collections::HashMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use lateframe_analysis::live::Detail;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{
    SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags, TraceId, TraceState,
};
use opentelemetry::{Array, InstrumentationScope, KeyValue, Value};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{IdGenerator, RandomIdGenerator, SpanData};
use serde_json::Value as Json;

/// The trace that the frame's attributes put it in, and its parent there, which may be invalid.
fn parent(attributes: &Json) -> Option<(TraceId, SpanId)> {
    let text = |name: &str| attributes[name].as_str().map(|it| it.trim().to_ascii_lowercase());
    let of_header = text("traceparent").and_then(|header| {
        let context = TraceContextPropagator::new()
            .extract(&HashMap::from([("traceparent".to_owned(), header)]));
        Some(context.span().span_context().clone()).filter(SpanContext::is_valid)
    });
    of_header.map(|it| (it.trace_id(), it.span_id())).or_else(|| {
        let id = TraceId::from_hex(&text("trace_id").filter(|it| it.len() == 32)?).ok();
        Some((id.filter(|&id| id != TraceId::INVALID)?, SpanId::INVALID))
    })
}

/// Each field is named by its path, with dots. Of lists it keeps those of text.
fn flatten(name: String, value: &Json, out: &mut Vec<KeyValue>) {
    let value = match value {
        Json::Object(fields) => {
            return fields.iter().for_each(|(key, it)| flatten(format!("{name}.{key}"), it, out));
        }
        Json::Array(all) => {
            let texts: Option<Vec<_>> =
                all.iter().map(|it| it.as_str().map(|it| it.to_owned().into())).collect();
            texts.filter(|all| !all.is_empty()).map(|all| Value::Array(Array::String(all)))
        }
        Json::Number(number) if number.is_f64() => number.as_f64().map(Value::from),
        Json::Number(number) => {
            Some(number.as_i64().map_or_else(|| number.to_string().into(), Value::from))
        }
        Json::String(text) => Some(text.clone().into()),
        &Json::Bool(flag) => Some(flag.into()),
        Json::Null => None,
    };
    out.extend(value.map(|value| KeyValue::new(name, value)));
}

pub(super) fn of(frame: &Detail) -> Vec<SpanData> {
    let (account, ids) = (&frame.account, RandomIdGenerator::default());
    let (trace, parent) =
        parent(&account["attributes"]).unwrap_or_else(|| (ids.new_trace_id(), SpanId::INVALID));
    let latency = Duration::from_nanos(account["latency_ns"].as_u64().unwrap_or(0));
    let begin = frame
        .begin_unix_ns
        .map_or_else(|| SystemTime::now() - latency, |ns| UNIX_EPOCH + Duration::from_nanos(ns));
    let span = |name: &str, parent_span_id, start_time, length, attributes| SpanData {
        // A late frame is sent whether or not its request was sampled.
        span_context: SpanContext::new(
            trace,
            ids.new_span_id(),
            TraceFlags::SAMPLED,
            false,
            TraceState::NONE,
        ),
        parent_span_id,
        parent_span_is_remote: false,
        span_kind: SpanKind::Internal,
        name: name.to_owned().into(),
        start_time,
        end_time: start_time + length,
        attributes,
        dropped_attributes_count: 0,
        events: Default::default(),
        links: Default::default(),
        status: Status::Unset,
        instrumentation_scope: InstrumentationScope::builder("lateframe")
            .with_version(env!("CARGO_PKG_VERSION"))
            .build(),
    };

    let mut attributes = vec![
        KeyValue::new("lateframe.summary", frame.label.clone()),
        KeyValue::new("lateframe.explanation", frame.told.story.clone()),
    ];
    flatten("lateframe".into(), account, &mut attributes);
    attributes.extend(frame.pid.map(|pid| KeyValue::new("process.pid", i64::from(pid))));
    let mut root =
        span(account["run"].as_str().unwrap_or_default(), parent, begin, latency, attributes);
    root.parent_span_is_remote = parent != SpanId::INVALID;
    if let Some(outcome @ ("dropped" | "unfinished")) = account["outcome"].as_str() {
        root.status = Status::error(outcome.to_owned());
    }
    let (root_id, cause) = (root.span_context.span_id(), &account["cause"]);
    let is_own_cause =
        cause["frame"]["id"] == account["id"] && cause["frame"]["run"] == account["run"];
    let stages = frame.stages.iter().map(|stage| {
        let offset = Duration::from_nanos(stage.start_ns.unsigned_abs());
        let start = if stage.start_ns < 0 { begin - offset } else { begin + offset };
        let mut attributes = vec![KeyValue::new("lateframe.track", stage.track.clone())];
        attributes.extend(
            (is_own_cause && cause["stage"] == *stage.name)
                .then(|| KeyValue::new("lateframe.is_cause", true)),
        );
        span(&stage.name, root_id, start, Duration::from_nanos(stage.ns), attributes)
    });
    [root].into_iter().chain(stages).collect()
}
