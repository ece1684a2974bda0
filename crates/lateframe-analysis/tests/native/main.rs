//! Traces built byte by byte, whose figures can be worked out on paper.

mod attributes;
mod builder;
mod cadence;
mod causes;
mod clocks;
mod comparisons;
mod cores;
mod damage;
mod given_times;
mod holes;
mod last;
mod layers;
mod losses;
mod milestones;
mod never_ending;
mod not_kept;
mod page_traces;
mod reasons;
mod sampling;
mod script;
mod services;
mod shapes;
mod slow_clocks;
mod slow_samples;
mod streams;
mod timeouts;
mod unseen;

use builder::report;

#[test]
fn the_documented_file_reads_as_described() {
    let page = std::fs::read_to_string("../../docs/trace-format.md").unwrap();
    let listing = page.split("```").nth(1).unwrap().lines().skip(1);
    let words = listing.flat_map(|line| line.split('#').next().unwrap().split_whitespace());
    let bytes = words.flat_map(|word| {
        let (byte, times) = word.split_once('*').unwrap_or((word, "1"));
        vec![u8::from_str_radix(byte, 16).unwrap(); times.parse().unwrap()]
    });
    let found = report(&bytes.collect::<Vec<_>>()).unwrap();
    assert_eq!(
        (&found["spans"][0]["name"], &found["spans"][0]["total_ns"]),
        (&"resize".into(), &500.into())
    );
    assert_eq!(found["domains"][0]["tracks"][0]["name"], "main");
    assert_eq!(
        (&found["health"]["intact"], &found["health"]["lost_events"]),
        (&true.into(), &0.into())
    );
}
