//! Seeded property tests: what is encoded reads back the same, and a cut never reads as anything else.

use fastrand::Rng;
use lateframe_core::format::{Block, MAX_RECORD_LEN, Numbers, Record, Records};

/// Of any length in bits, and often next to where its encoding grows.
fn number(random: &mut Rng) -> u64 {
    let edge = 1u64 << random.u32(..64);
    [edge - 1, edge, random.u64(..) >> random.u32(..64), random.u64(..200)][random.usize(..4)]
}

/// Worked out apart from the encoder.
fn leb128(value: u64) -> Vec<u8> {
    let count = value.max(1).ilog2() / 7 + 1;
    (0..count).map(|at| (value >> (7 * at)) as u8 & 0x7f | u8::from(at + 1 < count) << 7).collect()
}

/// An extended record of that kind, if these numbers happen to be fields of one.
fn extended(kind: u16, random: &mut Rng) -> Vec<u8> {
    let field = |random: &mut Rng| if random.bool() { number(random) } else { random.u64(..4) };
    let mut payload: Vec<_> =
        (0..random.usize(1..16)).flat_map(|_| leb128(field(random))).collect();
    payload.resize(payload.len().next_multiple_of(2), 0);
    [&(0xe000 | kind << 7 | (payload.len() / 2) as u16).to_le_bytes()[..], &payload].concat()
}

#[test]
fn numbers_are_leb128_whatever_their_length() {
    let mut random = Rng::with_seed(1);
    for value in (0..100_000).map(|_| number(&mut random)).chain([u64::MAX]) {
        let bytes: Vec<_> = Numbers::encode(value).collect();
        assert_eq!(bytes, leb128(value));
        assert!(Numbers(&bytes).eq([value]));
    }
}

#[test]
fn every_kind_of_record_reads_back_and_a_cut_chunk_gives_its_whole_records() {
    let (mut random, mut kinds) = (Rng::with_seed(2), 0u64);
    for _ in 0..300 {
        let sources: Vec<_> = (0..64).map(|kind| (kind, extended(kind, &mut random))).collect();
        let (mut chunk, mut written) = (Vec::new(), Vec::new());
        for (kind, source) in &sources {
            let Some(Ok((delta, record))) = Records::new(source).next() else { continue };
            let mut bytes = [0xff; MAX_RECORD_LEN];
            let len = record.encode(delta, &mut bytes).unwrap();
            assert_eq!(record.encode(delta, &mut [0; MAX_RECORD_LEN][..len - 1]), None);
            chunk.extend(&bytes[..len]);
            // Not `==`, by which a NaN differs from itself.
            written.push((chunk.len(), format!("{:?}", (delta, record))));
            kinds |= u64::from(!matches!(record, Record::Unknown { .. })) << kind;
        }
        for cut in (0..chunk.len()).step_by(random.usize(1..40)).chain([chunk.len()]) {
            let read = Records::new(&chunk[..cut]).flatten().map(|it| format!("{it:?}"));
            let whole = written.iter().take_while(|it| it.0 <= cut).map(|it| it.1.clone());
            assert_eq!(read.collect::<Vec<_>>(), whole.collect::<Vec<_>>());
        }
    }
    assert_eq!(kinds.count_ones(), 42, "each kind in docs/trace-format.md: {kinds:b}");
}

#[test]
fn a_block_reads_back_and_no_part_of_one_is_a_block() {
    let mut random = Rng::with_seed(3);
    for _ in 0..2000 {
        let name: String = (0..random.usize(..40)).map(|_| random.char(..)).collect();
        let [key, started_ns, deadline_ns] = [(); 3].map(|()| number(&mut random));
        let key = lateframe_core::format::RunKey(key);
        let block = Block::Run {
            key,
            started_ns,
            deadline_ns,
            joins: random.bool(),
            name: &name,
            milestones: "",
            pid: 0,
        };
        let mut bytes = vec![0xff; block.encoded_len()];
        assert_eq!(block.encode(&mut bytes), Some(bytes.len()));
        assert_eq!(Block::decode(&bytes).ok(), Some((block, bytes.len())));
        assert!((0..bytes.len()).all(|cut| Block::decode(&bytes[..cut]).is_err()));
    }
}
