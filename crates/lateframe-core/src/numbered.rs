//! Takes the numbers out of a span's name, so that `decode batch_num=7` is `decode` with an argument.
//!
//! Only a number with a label is taken: after `=` or `#`, or after a word that counts, such as
//! `frame`. A bare number, as in `Conv_3`, tells one layer from another and stays.

/// A number with one of these words in its label says where the work was, and stays in the name.
const PLACES: [&str; 19] = [
    "block", "cam", "camera", "core", "dev", "device", "expert", "gpu", "head", "layer", "model",
    "node", "rank", "source", "stage", "stream", "thread", "uid", "worker",
];
/// `step` is not among them, since `step 1` and `step 2` are often two parts of one frame.
const COUNTED: [&str; 7] = ["batch", "epoch", "frame", "iter", "iteration", "request", "token"];
const SEPARATORS: [char; 6] = [' ', ',', ';', ':', '_', '-'];
/// The label of a number after `#`.
const UNLABELLED: &str = "number";

/// A part of a name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece<'a> {
    /// It stays in the name.
    Text(&'a str),
    /// A label, and a number or a list of them in brackets.
    Number(&'a str, &'a str),
}

struct Found<'a> {
    /// What goes from the name.
    start: usize,
    end: usize,
    label: &'a str,
    value: &'a str,
}

/// Gives `visit` the pieces in order, and says whether it did. A name with no such number has none.
pub fn split<'a>(name: &'a str, mut visit: impl FnMut(Piece<'a>)) -> bool {
    let Some(first) = find(name, 0) else { return false };
    let (first_label, mut next, mut done, mut has_text) = (first.label, Some(first), 0, false);
    while let Some(mut last) = next {
        let mut start = last.start;
        // Numbers with only separators between them go together, and take their brackets along.
        loop {
            visit(Piece::Number(last.label, last.value));
            next = find(name, last.end);
            let is_next =
                |it: &mut Found| name[last.end..it.start].trim_matches(SEPARATORS).is_empty();
            let Some(neighbour) = next.take_if(is_next) else { break };
            last = neighbour;
        }
        let mut end = last.end;
        let around = (name[done..start].chars().next_back(), name[end..].chars().next());
        if let (Some('('), Some(')')) | (Some('['), Some(']')) | (Some('{'), Some('}')) = around {
            (start, end) = (start - 1, end + 1);
        }
        // An underscore that other separators follow is part of a name, as in `aten::add_, op_id = 7`.
        let before = &name[done..start];
        let is_apart = |it: char| it != '_' && SEPARATORS.contains(&it);
        let before = before.strip_suffix('_').unwrap_or(before).trim_end_matches(is_apart);
        has_text |= !before.is_empty();
        if !has_text || before.ends_with(['(', '[', '{']) {
            let until = next.as_ref().map_or(name.len(), |it| it.start);
            end = until - name[end..until].trim_start_matches(SEPARATORS).len();
        }
        visit(Piece::Text(before));
        done = end;
    }
    visit(Piece::Text(if has_text || done < name.len() { &name[done..] } else { first_label }));
    true
}

/// The first number that lies wholly from `from` on.
fn find(name: &str, from: usize) -> Option<Found<'_>> {
    let (bytes, mut at) = (name.as_bytes(), from);
    loop {
        at += bytes[at..].iter().position(|&byte| byte.is_ascii_digit() || byte == b'[')?;
        let Some((start, label, value_start)) = label_before(&name[from..at]) else {
            at += bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count().max(1);
            continue;
        };
        let (len, is_whole) = value_len(&bytes[at..]);
        let is_assigned = name[from + start..at].contains('=');
        let ends_well = match bytes.get(at + len) {
            None | Some(b' ') => true,
            Some(byte) => {
                b",;:)]".contains(byte) && label != UNLABELLED || is_assigned && *byte == b'}'
            }
        };
        if is_whole && ends_well && (is_assigned || bytes[at] != b'[') {
            let value = &name[from + value_start..at + len];
            return Some(Found { start: from + start, end: at + len, label, value });
        }
        at += len;
    }
}

/// For a value that follows `text`: where its removal starts, its label, and where it starts itself.
fn label_before(text: &str) -> Option<(usize, &str, usize)> {
    let is_in = |words: &[&str], word: &str| words.iter().any(|it| it.eq_ignore_ascii_case(word));
    let unsigned = text.strip_suffix('-').unwrap_or(text);
    if let Some(left) = unsigned.trim_end_matches(' ').strip_suffix('=') {
        let left = left.trim_end_matches(' ');
        let label = last_word(left, |it| it.is_ascii_alphanumeric() || it == '_');
        let label = label.trim_start_matches(|it: char| !it.is_ascii_alphabetic());
        let is_taken = !label.is_empty() && !is_place(left, label);
        return is_taken.then_some((left.len() - label.len(), label, unsigned.len()));
    }
    let left = text.strip_suffix('#').map(|it| it.trim_end_matches(' '));
    let left = left.or_else(|| text.strip_suffix([' ', '_', '-']))?;
    let word = last_word(left, |it| it.is_ascii_alphabetic());
    match text.ends_with('#') {
        _ if is_in(&COUNTED, word) => Some((left.len(), word, text.len())),
        true if !is_in(&PLACES, word) => Some((left.len(), UNLABELLED, text.len())),
        _ => None,
    }
}

/// Whether the `label` at the end of `text` says where the work was, as `layerIdx` and `layer id` do.
fn is_place(text: &str, label: &str) -> bool {
    let before = text[..text.len() - label.len()].trim_end_matches(' ');
    let is_bare = ["id", "idx", "index"].iter().any(|it| it.eq_ignore_ascii_case(label));
    let label = if is_bare { last_word(before, |it| it.is_ascii_alphabetic()) } else { label };
    let mut words = label.as_bytes().chunk_by(|a, b| {
        a.is_ascii_alphabetic()
            && b.is_ascii_alphabetic()
            && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
    });
    words.any(|word| PLACES.iter().any(|it| it.as_bytes().eq_ignore_ascii_case(word)))
}

fn last_word(text: &str, is_part: impl Fn(char) -> bool) -> &str {
    &text[text.trim_end_matches(is_part).len()..]
}

/// The length of the number or list at the start of `text`, which is at least 1, and whether it is one.
fn value_len(text: &[u8]) -> (usize, bool) {
    if text[0] != b'[' {
        let digits = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let whole = digits(text);
        let fraction = text[whole..].strip_prefix(b".").map_or(0, digits);
        return (whole + fraction + usize::from(fraction > 0), true);
    }
    let mut depth = 0;
    for (at, byte) in text.iter().enumerate() {
        match byte {
            b'[' => depth += 1,
            b']' if depth == 1 => return (at + 1, true),
            b']' => depth -= 1,
            b'0'..=b'9' | b',' | b' ' | b'-' | b'(' | b')' => {}
            _ => return (at, false),
        }
    }
    (text.len(), false)
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::format;
    use std::string::String;

    use super::{Piece, split};

    /// The name that is left, and then each number.
    fn folded(name: &str) -> Option<String> {
        let (mut text, mut numbers) = (String::new(), String::new());
        let has_numbers = split(name, |piece| match piece {
            Piece::Text(more) => text += more,
            Piece::Number(label, value) => numbers += &format!("|{label}:{value}"),
        });
        has_numbers.then(|| text + &numbers)
    }

    #[test]
    fn a_number_with_a_label_leaves_the_name() {
        let cases = [
            ("ProfilerStep#12", "ProfilerStep|number:12"),
            ("step[DECODE bs=15]", "step[DECODE]|bs:15"),
            ("step[EXTEND bs=2 toks=512]", "step[EXTEND]|bs:2|toks:512"),
            ("queueInput batch_num=7", "queueInput|batch_num:7"),
            ("nvvideoconvert0_(Frame=31)", "nvvideoconvert0|Frame:31"),
            ("infer UID=2 batch_num=7", "infer UID=2|batch_num:7"),
            ("aten::mm, op_id = 7, sizes = [[2, 3], []]", "aten::mm|op_id:7|sizes:[[2, 3], []]"),
            ("aten::add_, op_id = 7", "aten::add_|op_id:7"),
            ("sample(t=0.5, mode=fast) k=-1", "sample(mode=fast)|t:0.5|k:-1"),
            ("bs=4: décode", "décode|bs:4"),
            ("frame=9", "frame|frame:9"),
            ("Frame 9: detect", "Frame: detect|Frame:9"),
            ("iteration_40", "iteration|iteration:40"),
        ];
        for (name, expected) in cases {
            assert_eq!(folded(name).as_deref(), Some(expected), "{name}");
        }
    }

    #[test]
    fn a_number_that_tells_spans_apart_stays() {
        let names = [
            "Conv_0 + Relu_1",
            "encoder.block.3.layer.1",
            "attention layer_idx=3",
            "camera #2",
            "attention layerIdx=3",
            "layer id=3",
            "step 1",
            "model.py(120): forward",
            "run::{lambda(int)#1}",
            "gemm<128, 64>",
            "shape=3x4",
            "version=1.2.3",
            "a == 3",
            "keyframe 3",
            "frame [3]",
        ];
        assert_eq!(names.map(folded), [const { None }; 15]);
    }

    #[test]
    fn no_arrangement_of_marks_is_out_of_bounds() {
        let marks = ["a", "1", "=", "#", " ", "(", ")", "[", "]", "-", "é", "frame"];
        for mut code in 0..marks.len().pow(5) {
            let mut name = String::new();
            for _ in 0..5 {
                name += marks[code % marks.len()];
                code /= marks.len();
            }
            assert!(folded(&name).is_none_or(|it| !it.starts_with('|')), "{name}");
        }
    }
}
