//! The encoder and the decoder, against the documented bytes and against each other.

use lateframe_core::format::{
    Block, FrameRef, MAX_RECORD_LEN, MAX_TEXT_VALUE, Malformed, NameId, Record, Records, RunKey,
    SUMMARY_LEN, Totals, Value,
};

fn encode(record: Record, delta: u64) -> Vec<u8> {
    let mut buffer = [0; MAX_RECORD_LEN];
    let len = record.encode(delta, &mut buffer).unwrap();
    buffer[..len].to_vec()
}

fn decode(bytes: &[u8]) -> Vec<Result<(u64, Record<'_>), Malformed>> {
    Records::new(bytes).collect()
}

#[test]
fn the_documented_records_are_what_the_encoder_writes() {
    let page = std::fs::read_to_string("../../docs/trace-format.md").unwrap();
    let table = page.lines().skip_while(|line| *line != "| Bytes | Record |").skip(2);
    let documented = table.map_while(|line| line.split('`').nth(1)).map(|hex| {
        hex.split(' ').map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect::<Vec<_>>()
    });
    let (name, counter, end) = (NameId(2), NameId(3), Record::End { under: 0 });
    let described = [
        (300, Record::Begin { name }),
        (500, end),
        (100_000, Record::Begin { name }),
        (100_000, end),
        (1 << 29, end),
        (5, Record::Begin { name: NameId(8192) }),
        (5, Record::End { under: 1 }),
        (5, Record::Stage { name, frame: FrameRef { run: RunKey(7), id: 412 } }),
        (5, Record::Counter { name: counter, value: Value::Signed(-3) }),
        (5, Record::Counter { name: counter, value: Value::Float(0.5) }),
    ];
    let documented: Vec<_> = documented.collect();
    assert_eq!(documented, described.map(|(delta, record)| encode(record, delta)));
    assert_eq!(decode(&documented.concat()), described.map(Ok));
}

#[test]
fn each_form_is_used_up_to_its_limit_and_no_further() {
    let begin = |name| Record::Begin { name: NameId(name) };
    let end = Record::End { under: 0 };
    let cases = [
        (end, 0x7fff, 2),
        (end, 0x8000, 4),
        (end, 0x1fff_ffff, 4),
        (end, u64::MAX, 14),
        (begin(8191), 0xffff, 4),
        (begin(8191), 0x1_0000, 6),
        (begin(8191), 0xffff_ffff, 6),
        (begin(8191), 1 << 32, 10),
    ];
    for (record, delta, len) in cases {
        let bytes = encode(record, delta);
        assert_eq!((bytes.len(), decode(&bytes)), (len, vec![Ok((delta, record))]));
        assert_eq!(record.encode(delta, &mut vec![0; len - 1]), None);
        assert_eq!(decode(&bytes[..len - 1]), [Err(Malformed)]);
    }
}

#[test]
fn the_longest_argument_fits_a_record() {
    let text = "x".repeat(MAX_TEXT_VALUE);
    let record =
        Record::Argument { under: u32::MAX, name: NameId(u32::MAX), value: Value::Text(&text) };
    assert_eq!(decode(&encode(record, u64::MAX)), [Ok((u64::MAX, record))]);
}

#[test]
fn later_kinds_and_fields_are_skipped_and_missing_fields_are_zero() {
    let unknown_kind = [0x82, 0xff, 9, 1, 2, 3];
    let marker_with_more = [0x82, 0xea, 5, 2, 77, 78];
    let counter_with_less = [0x01, 0xeb, 5, 3];
    let expected = [
        (9, Record::Unknown { kind: 63 }),
        (5, Record::Marker { name: NameId(2) }),
        (5, Record::Counter { name: NameId(3), value: Value::Unknown }),
    ];
    assert_eq!(
        decode(&[&unknown_kind[..], &marker_with_more, &counter_with_less].concat()),
        expected.map(Ok)
    );
}

#[test]
fn a_summary_has_one_length_and_no_bit_can_flip_unnoticed() {
    for value in [0, u64::MAX] {
        let block =
            Block::Summary { offset: value, closed: true, totals: Totals::from_array([value; _]) };
        let mut bytes = [0; 200];
        assert_eq!(block.encode(&mut bytes), Some(SUMMARY_LEN));
        assert_eq!(Block::decode(&bytes), Ok((block, SUMMARY_LEN)));
        for bit in 0..SUMMARY_LEN * 8 {
            let mut flipped = bytes;
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(Block::decode(&flipped), Err(Malformed));
        }
    }
}
