//! Each board has a target to itself, so the target picks the board and its memory map.

use std::env;

const BOARDS: [(&str, &str); 4] = [
    ("thumbv6m-none-eabi", "microbit"),
    ("thumbv7em-none-eabihf", "mps2-an386"),
    ("thumbv8m.main-none-eabi", "mps2-an521"),
    ("armv5te-none-eabi", "versatilepb"),
];

fn main() {
    let target = env::var("TARGET").expect("cargo sets it");
    let Some((_, board)) = BOARDS.iter().find(|(known, _)| *known == target) else {
        println!("cargo::error=no board runs {target}: pass --target with one of {BOARDS:?}");
        return;
    };
    let names = BOARDS.map(|(_, name)| format!("{name:?}")).join(", ");
    println!("cargo::rustc-check-cfg=cfg(board, values({names}))");
    println!("cargo::rustc-cfg=board={board:?}");
    println!("cargo::rustc-env=BOARD={board}");

    let here = env::var("CARGO_MANIFEST_DIR").expect("cargo sets it");
    println!("cargo::rustc-link-search={here}/link");
    println!("cargo::rustc-link-search={here}/link/{board}");
    println!("cargo::rerun-if-changed=link");
}
