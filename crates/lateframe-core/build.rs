//! Tells the kinds of ARM core apart, which no stable `cfg` does.

fn main() {
    let target = std::env::var("TARGET").unwrap_or_default();
    let kinds: [(&str, &[&str]); 4] = [
        ("lateframe_cortex_m", &["thumbv6m", "thumbv7m", "thumbv7em", "thumbv8m"]),
        ("lateframe_thumb2", &["thumbv7m", "thumbv7em", "thumbv8m.main"]),
        ("lateframe_thumb", &["thumb"]),
        ("lateframe_no_atomics", &["armv4t-none", "armv5te-none", "thumbv4t", "thumbv5te"]),
    ];
    for (name, prefixes) in kinds {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if prefixes.iter().any(|prefix| target.starts_with(prefix)) {
            println!("cargo::rustc-cfg={name}");
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
}
