//! Gives the shared library the name that it is installed under.

fn main() {
    let own_name = match std::env::var("CARGO_CFG_TARGET_VENDOR").as_deref() {
        Ok("apple") => "-install_name,@rpath/liblateframe.dylib",
        _ => "-soname,liblateframe.so",
    };
    println!("cargo::rustc-link-arg=-Wl,{own_name}");
    println!("cargo::rerun-if-changed=build.rs");
}
