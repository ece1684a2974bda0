//! Zephelin, which profiles models on Zephyr. Its counters are metadata events with a time.

use super::{Builder, Event, Flaw, Reading, Time};

pub(super) const FRAME_SPAN: &str = "zpl_inference";
const CATEGORY: &str = "zephyr";

#[inline(always)]
pub(super) fn read(
    builder: &mut Builder,
    event: &Event,
    reading: &mut Reading,
) -> Result<(), Flaw> {
    if event.is_of(CATEGORY) && event.name.bare().starts_with(b"MODEL::") {
        let operator = Some(event.args.get("tag")).filter(|tag| !tag.is_absent());
        reading.details.operator =
            operator.map(|tag| builder.import.name(&tag.text())).transpose()?;
    }
    Ok(())
}

pub(in super::super) fn metadata(
    builder: &mut Builder,
    event: &Event,
    time: Option<Time>,
) -> Result<(), Flaw> {
    let name = event.name.text();
    // `MODEL` and the names with `::` describe the program, at time 0.
    let is_counter = event.is_of(CATEGORY) && !name.starts_with("MODEL") && !name.contains("::");
    let Some(time) = time.filter(|_| is_counter) else { return Ok(()) };
    if name == "MEMORY" {
        let (region, address) =
            (event.args.get("memory_region").text(), event.args.get("memory_addr").scaled(0));
        let name = format!("MEMORY {region} {:#x} used", address.unwrap_or(0));
        return builder.counter(event, &name, time, event.args.get("used").number());
    }
    for (key, value) in event.args.fields() {
        let series = if key.text().eq_ignore_ascii_case(&name) {
            name.clone()
        } else {
            format!("{name} {}", key.text()).into()
        };
        // A list has a reading for each sensor, or null where there is none.
        let listed = value.items().enumerate().map(|(at, item)| (format!("{series}[{at}]"), item));
        for (name, item) in listed.chain([(series.to_string(), value)]) {
            if let Some(number) = item.number() {
                builder.counter(event, &name, time, Some(number))?;
            }
        }
    }
    Ok(())
}
