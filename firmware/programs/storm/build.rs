//! Says whether the board is the ARM9, which has a fast interrupt and no SysTick.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(arm9)");
    if std::env::var("TARGET").is_ok_and(|target| target.starts_with("armv5")) {
        println!("cargo::rustc-cfg=arm9");
    }
}
