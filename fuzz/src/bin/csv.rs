#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| broadleaf_fuzz::read_geometry("csv", bytes));
