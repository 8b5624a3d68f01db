//! The target of `make fuzz`.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| flow_bench_fuzz::feed_every_parser(data));
