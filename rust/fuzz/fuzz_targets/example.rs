#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    tfrio_fuzz::example(data);
    tfrio_fuzz::sequence(data);
});
