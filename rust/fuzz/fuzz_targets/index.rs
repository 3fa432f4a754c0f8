#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| tfrio_fuzz::index(data));
