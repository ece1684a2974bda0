//! Shortens a demangled name to the path of its function, as `perf` shows it.

/// What is added to the name of a version, a copy or a part of a function.
const SUFFIXES: [&str; 7] = ["@", ".cold", ".constprop", ".isra", ".llvm", ".lto_priv", ".part"];

/// The length of the group in brackets that `text` starts with.
fn group_len(text: &str) -> usize {
    let mut depth = 0;
    let closes = |&(at, letter): &(usize, char)| {
        let is_arrow = text[..at].ends_with('-');
        depth += i32::from("<([".contains(letter)) - i32::from(">)]".contains(letter) && !is_arrow);
        depth == 0
    };
    text.char_indices().find(closes).map_or(text.len(), |it| it.0 + 1)
}

/// Without its return type, generic arguments and parameters.
pub(super) fn plain_name(name: &str) -> String {
    let (mut out, mut rest) = (String::new(), name);
    // Rust's `<Type as Trait>::method`.
    if let Some(inside) =
        name.get(1..group_len(name).saturating_sub(1)).filter(|_| name.starts_with('<'))
    {
        let own = inside.split(" as ").next().unwrap_or(inside);
        (out, rest) = (plain_name(own.trim_start_matches(['&', '<'])), &name[inside.len() + 2..]);
    }
    while let Some(letter) = rest.chars().next() {
        let operator = |rest: &str| {
            let symbols = rest.find(|it| !"<>=!+-*/%&|^~[]".contains(it)).unwrap_or(rest.len());
            if rest.starts_with("()") { 2 } else { symbols + usize::from(letter == ' ') }
        };
        let kept = if out.ends_with("operator") { operator(rest) } else { 0 };
        if kept == 0 && "<([".contains(letter) {
            rest = &rest[group_len(rest)..];
            continue;
        }
        let (piece, after) = rest.split_at(kept.max(letter.len_utf8()));
        out.push_str(if kept > 0 && letter == ' ' { "_" } else { piece });
        rest = after;
    }
    let out = out.replace(" const::", "::").replace("::::", "::");
    let path = out.split_whitespace().rfind(|it| !["const", "volatile", "&", "&&"].contains(it));
    let path = path.map(|it| it.trim_matches(':')).filter(|it| !it.is_empty()).unwrap_or(name);
    let end = SUFFIXES.iter().filter_map(|it| path.find(it)).min();
    path[..end.unwrap_or(path.len())].replace("operator_", "operator ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_keeps_only_its_path() {
        for (name, plain) in [
            ("resize.part.0", "resize"),
            ("void std::sort<int*, less<a>>(int*, int*) [clone .isra.0]", "std::sort"),
            ("(anonymous namespace)::Tracker::update(Box const&) const", "Tracker::update"),
            ("run(int)::{lambda(int)#1}::operator()(int) const", "run::{lambda#1}::operator()"),
            ("bool ns::operator< <int>(A<int>, A<int>)", "ns::operator<"),
            ("operator new(unsigned long)", "operator new"),
            ("label[abi:cxx11](int)", "label"),
            ("<app::Reader<R> as std::io::Read>::read", "app::Reader::read"),
            ("app::each::<fn() -> u8>::{closure#0}", "app::each::{closure#0}"),
            ("core::bool::<impl bool>::then", "core::bool::then"),
            ("<é", "<é"),
        ] {
            assert_eq!(super::plain_name(name), plain);
        }
    }
}
