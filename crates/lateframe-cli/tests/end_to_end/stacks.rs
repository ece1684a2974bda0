//! Stacks through C that is built and loaded in the ways that make them hard to get.

use std::ffi::CString;
use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::harness::{Sandbox, run, tests};
use crate::reasons::{FAULT, assert_named, frames, reason};

tests![
    optimised_code_is_unwound_with_and_without_frame_pointers,
    a_stripped_library_is_named_by_its_debug_file_and_without_one_only_as_itself,
    a_library_at_the_address_of_an_unloaded_one_has_its_own_names,
    a_library_that_was_replaced_on_disk_gets_no_name_of_the_new_one,
    a_debug_file_that_is_written_over_gives_no_more_names,
    a_stack_10_000_deep_keeps_its_innermost_calls,
    code_made_at_run_time_ends_a_stack,
];

/// The counts after each call keep it from being a jump.
const SOURCE: &str = r#"
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
static volatile int count;
#define APART __attribute__((noinline, noclone))
static APART void INNER(int us) { volatile char pad[300]; pad[0] = 1; usleep(us); count += pad[0]; }
static APART void descend(int us, int depth) { depth ? descend(us, depth - 1) : INNER(us); count++; }
void entry(int us, int depth) { descend(us, depth); count++; }
#ifdef __x86_64__
/* It keeps junk where a frame pointer would be, and calls its second argument. */
static const char CODE[] = "\x55\x48\x8d\x6c\x24\x18\xff\xd6\x5d\xc3";
#else
static const unsigned CODE[] = {0xa9bf7bfd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0};
#endif
void compile_and_run(int us, int depth) {
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    __builtin___clear_cache(memcpy(code, CODE, sizeof CODE), code + sizeof CODE);
    ((void (*)(int, void (*)(int)))code)(us, INNER);
    count++;
}
"#;

fn tool(sandbox: &Sandbox, line: &str) {
    let mut words = line.split_whitespace();
    run(sandbox.inside(Command::new(words.next().unwrap())).args(words)).expect(0);
}

fn build(sandbox: &Sandbox, library: &str, inner: &str, flags: &str) {
    fs::write(sandbox.path("fault.c"), SOURCE).unwrap();
    tool(sandbox, &format!("cc -O2 -g -shared -fPIC -DINNER={inner} {flags} fault.c -o {library}"));
}

/// Loads the library, calls the function, and unloads it.
fn call(library: &str, function: &str, depth: i32) {
    let [library, function] =
        [&format!("./{library}"), function].map(|it| CString::new(it).unwrap());
    // SAFETY: each function of the library takes two integers.
    unsafe {
        let handle = libc::dlopen(library.as_ptr(), libc::RTLD_NOW);
        let function: extern "C" fn(i32, i32) =
            std::mem::transmute(libc::dlsym(handle, function.as_ptr()));
        function(FAULT.as_micros() as i32, depth);
        libc::dlclose(handle);
    }
}

fn plain() {
    frames(|| call("a.so", "entry", 1));
}

/// From the library's outermost call on, without libc's.
fn calls(reason: &Value) -> Vec<&str> {
    let all = reason["stack"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
    let last = all.clone().rposition(|it| it.ends_with("stacks::call")).map_or(0, |at| at + 1);
    all.skip(last).take_while(|it| !it.contains("sleep")).collect()
}

fn optimised_code_is_unwound_with_and_without_frame_pointers(sandbox: &Sandbox) {
    for flags in ["-fomit-frame-pointer", "-fno-omit-frame-pointer"] {
        build(sandbox, "a.so", "poll_sensor", flags);
        let found = reason(sandbox, "", plain);
        assert_eq!(calls(&found), ["entry", "descend", "descend", "poll_sensor"], "{found:#}");
        assert_named(&found, "sleep", "main");
        let at =
            found["stack"].as_array().unwrap().iter().position(|it| it == "poll_sensor").unwrap();
        assert!(
            found["files"][at].to_string().ends_with("fault.c\"") && found["lines"][at] == 7,
            "{found:#}"
        );
    }
}

fn a_stripped_library_is_named_by_its_debug_file_and_without_one_only_as_itself(sandbox: &Sandbox) {
    build(sandbox, "a.so", "poll_sensor", "");
    tool(sandbox, "objcopy --only-keep-debug a.so a.debug");
    tool(sandbox, "objcopy --strip-all --add-gnu-debuglink=a.debug a.so");
    assert_eq!(calls(&reason(sandbox, "", plain)), ["entry", "descend", "descend", "poll_sensor"]);
    fs::remove_file(sandbox.path("a.debug")).unwrap();
    assert_eq!(calls(&reason(sandbox, "", plain)), ["entry", "[a.so]"]);
}

fn a_library_at_the_address_of_an_unloaded_one_has_its_own_names(sandbox: &Sandbox) {
    build(sandbox, "a.so", "poll_sensor", "");
    build(sandbox, "b.so", "poll_camera", "");
    let application = || {
        let warm_up = lateframe::Run::new("warm-up");
        let stage = lateframe::stage!("load", warm_up.begin_frame());
        call("a.so", "entry", 1);
        drop(stage);
        frames(|| call("b.so", "entry", 1));
    };
    assert_eq!(
        calls(&reason(sandbox, "", application)),
        ["entry", "descend", "descend", "poll_camera"]
    );
}

fn a_library_that_was_replaced_on_disk_gets_no_name_of_the_new_one(sandbox: &Sandbox) {
    build(sandbox, "a.so", "poll_sensor", "");
    build(sandbox, "b.so", "poll_camera", "");
    let application = || {
        // SAFETY: the name is a string. This keeps the old file loaded.
        unsafe { libc::dlopen(c"./a.so".as_ptr(), libc::RTLD_NOW) };
        fs::rename("b.so", "a.so").unwrap();
        plain();
    };
    let found = reason(sandbox, "", application);
    assert_named(&found, "sleep", "usleep");
    assert!(!found.to_string().contains("poll_camera"), "{found:#}");
}

fn a_debug_file_that_is_written_over_gives_no_more_names(sandbox: &Sandbox) {
    build(sandbox, "a.so", "poll_sensor", "");
    tool(sandbox, "objcopy --only-keep-debug a.so a.debug");
    tool(sandbox, "objcopy --strip-all --add-gnu-debuglink=a.debug a.so");
    let application = || {
        let warm_up = lateframe::Run::new("warm-up");
        drop((lateframe::stage!("load", warm_up.begin_frame()), call("a.so", "entry", 0)));
        std::thread::sleep(FAULT);
        fs::write("a.debug", "").unwrap();
        plain();
    };
    let found = reason(sandbox, "", application);
    assert_named(&found, "sleep", "[a.so]");
}

fn a_stack_10_000_deep_keeps_its_innermost_calls(sandbox: &Sandbox) {
    build(sandbox, "a.so", "poll_sensor", "");
    let found = reason(sandbox, "", || frames(|| call("a.so", "entry", 10_000)));
    let calls = calls(&found);
    assert!(
        (50..100).contains(&calls.len()) && calls.ends_with(&["descend", "poll_sensor"]),
        "{calls:?}"
    );
}

fn code_made_at_run_time_ends_a_stack(sandbox: &Sandbox) {
    build(sandbox, "a.so", "poll_sensor", "");
    let found = reason(sandbox, "", || frames(|| call("a.so", "compile_and_run", 0)));
    assert_eq!(found["stack"][0], "poll_sensor", "{found:#}");
}
