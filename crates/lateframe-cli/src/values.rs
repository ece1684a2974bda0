//! The values that flags take.

use std::net::{SocketAddr, ToSocketAddrs};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PathBufValueParser, TypedValueParser};
use lateframe_analysis::parse_duration;
use ureq::http::Uri;

/// A trace is read back once it is written, so it cannot go to standard output.
pub(crate) fn trace_file() -> impl TypedValueParser<Value = PathBuf> {
    let refusal = "a trace needs a file; for one with this name, write ./-";
    PathBufValueParser::new()
        .try_map(move |path| Some(path).filter(|it| it.as_os_str() != "-").ok_or(refusal))
}

pub(crate) fn parse_deadline(text: &str) -> Result<Duration, &'static str> {
    Some(parse_duration(text)?).filter(|time| !time.is_zero()).ok_or("it must be above zero")
}

pub(crate) fn parse_period(text: &str) -> Result<Duration, &'static str> {
    let periods = lateframe_pool::Metronome::PERIODS;
    Some(parse_duration(text)?).filter(|it| periods.contains(it)).ok_or("give from 10us to a day")
}

/// The address must be given, so that nobody listens on every network by accident.
pub(crate) fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let found =
        text.trim().to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    found.ok_or("give an address of this machine and a port, such as 127.0.0.1:9464, or 0.0.0.0:9464 for every network")
}

/// A URL with no path gets the one for traces, as `OTEL_EXPORTER_OTLP_ENDPOINT` would.
pub(crate) fn parse_receiver(text: &str) -> Result<Uri, &'static str> {
    let usage = "give the URL of an OTLP/HTTP receiver, such as http://localhost:4318";
    let url: Uri = text.trim().parse().or(Err(usage))?;
    let is_http = matches!(url.scheme_str(), Some("http" | "https"))
        && url.host().is_some_and(|it| !it.is_empty());
    let mut parts = is_http.then(|| url.clone().into_parts()).ok_or(usage)?;
    if url.path() == "/" {
        let query = url.query().map(|it| format!("?{it}")).unwrap_or_default();
        parts.path_and_query = format!("/v1/traces{query}").parse().ok();
    }
    Uri::from_parts(parts).or(Err(usage))
}

pub(crate) fn parse_function(text: &str) -> Result<String, &'static str> {
    let usage = "give a module and a function in it, such as app:process or app:Detector.process";
    let (module, name) = text.split_once(':').map(|it| (it.0.trim(), it.1.trim())).ok_or(usage)?;
    let is_name =
        |part: &str| !part.is_empty() && part.chars().all(|it| it == '_' || it.is_alphanumeric());
    let is_module = !module.is_empty() && !module.contains(char::is_whitespace);
    (is_module && name.split('.').all(is_name)).then(|| format!("{module}:{name}")).ok_or(usage)
}

pub(crate) fn parse_label(text: &str) -> Result<(u32, String), &'static str> {
    let label = text
        .split_once('=')
        .and_then(|(tag, name)| Some((tag.trim().parse().ok()?, name.trim().to_owned())));
    label
        .filter(|(_, name)| !name.is_empty())
        .ok_or("give a tag's number and its name, such as 0=timer")
}

pub(crate) fn parse_rate(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_lowercase();
    let units = [("ghz", 1e9), ("mhz", 1e6), ("khz", 1e3), ("hz", 1.0)];
    let hertz = units.iter().find_map(|(unit, scale)| {
        Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale)
    });
    hertz
        .filter(|hertz| (1.0..1e12).contains(hertz))
        .map(|hertz| hertz.round() as u64)
        .ok_or("give a number and its unit, such as 200MHz")
}

pub(crate) fn parse_ids(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let ids =
        first.trim().parse().ok().zip(last.trim().parse().ok()).map(|(first, last)| first..=last);
    ids.filter(|ids| !ids.is_empty()).ok_or("give ids and rising ranges of them, such as 7,410-415")
}

pub(crate) fn parse_factor(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches(['x', 'X', '×']).trim_end();
    number.parse().or(Err("give a factor, such as 1.5x for half as much again"))
}

/// A name may hold `=` itself, so the value is what follows the last.
fn named<T>(text: &str, parse: impl Fn(&str) -> Option<T>) -> Option<(String, T)> {
    let (name, value) = text.rsplit_once('=')?;
    Some((name.trim().to_owned(), parse(value.trim())?)).filter(|it| !it.0.is_empty())
}

pub(crate) fn parse_scale(text: &str) -> Result<(String, f64), &'static str> {
    named(text, |it| parse_factor(it).ok()).ok_or("give a name and a factor, such as infer=0.5")
}

pub(crate) fn parse_workers(text: &str) -> Result<(String, usize), &'static str> {
    named(text, |it| it.parse().ok()).ok_or("give a stage and a count from 1, such as infer=2")
}
