//! The spans that LLM servers put around each step, whose names carry its sizes.

use lateframe_core::numbered::{self, Piece};

/// vLLM's and its older one, with their numbers or without.
pub(super) const VLLM_STEPS: [&str; 2] = ["execute_*context*generation*", "execute_new_*cached*"];
pub(super) const SGLANG_STEPS: &str = "step[*]";

/// Other programs have a `step[3]` too.
pub(super) fn is_sglang(name: &str) -> bool {
    name.starts_with("step[") && (name.contains(" bs=") || name.contains(" tok"))
}

/// vLLM's names with `#` for each number, what to call the span, and the numbers' labels.
/// The sums of squares have none.
const TEMPLATES: [(&str, &str, &[&str]); 3] = [
    (
        "execute_context_#(#)_generation_#(#)",
        "execute_context_generation",
        &["context_requests", "context_tokens", "generation_requests", "generation_tokens"],
    ),
    (
        "execute_#_context_#(sq#sk#sqsq#sqsk#)_generation_#(sq#sk#sqsq#sqsk#)",
        "execute_context_generation",
        &[
            "tokens",
            "context_requests",
            "context_tokens",
            "context_length",
            "",
            "",
            "generation_requests",
            "generation_tokens",
            "generation_length",
        ],
    ),
    ("execute_new_#_cached_#", "execute_new_cached", &["new_requests", "cached_requests"]),
];

/// As `numbered::split`, which it is for any other name.
pub(super) fn split<'a>(name: &'a str, mut visit: impl FnMut(Piece<'a>)) -> bool {
    if is_sglang(name) {
        return split_sglang(name, visit);
    }
    name.starts_with("execute_") && split_vllm(name, &mut visit) || numbered::split(name, visit)
}

/// A decoding step has a token for each request, and so can be compared with one that reads prompts.
fn split_sglang<'a>(name: &'a str, mut visit: impl FnMut(Piece<'a>)) -> bool {
    let decodes = name.to_ascii_lowercase().starts_with("step[decode ") && !name.contains(" tok");
    numbered::split(name, |piece| match piece {
        Piece::Number("toks", number) => visit(Piece::Number("tokens", number)),
        Piece::Number("bs", number) if decodes => {
            [piece, Piece::Number("tokens", number)].into_iter().for_each(&mut visit)
        }
        _ => visit(piece),
    })
}

fn split_vllm<'a>(name: &'a str, mut visit: impl FnMut(Piece<'a>)) -> bool {
    let parts = |is_digit: bool| {
        name.split(move |it: char| it.is_ascii_digit() != is_digit).filter(|it| !it.is_empty())
    };
    let known = TEMPLATES.iter().find(|it| it.0.split_terminator('#').eq(parts(false)));
    let Some(&(_, text, labels)) = known else { return false };
    visit(Piece::Text(text));
    for (label, number) in labels.iter().zip(parts(true)).filter(|it| !it.0.is_empty()) {
        visit(Piece::Number(label, number));
    }
    true
}
