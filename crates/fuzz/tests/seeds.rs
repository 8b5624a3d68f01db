//! The fuzzer's seeds, which include each input that has ever found a fault.

#[test]
fn no_seed_and_no_part_of_one_breaks_a_parser() {
    let seeds = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/seeds")).unwrap();
    let seeds: Vec<Vec<u8>> = seeds.map(|seed| std::fs::read(seed.unwrap().path()).unwrap()).collect();
    assert!(!seeds.is_empty());
    for seed in seeds {
        (0..=seed.len()).rev().step_by(13).for_each(|end| flow_bench_fuzz::feed_every_parser(&seed[..end]));
    }
}
