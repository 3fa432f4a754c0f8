#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    tfrio_fuzz::framing(data);
    tfrio_fuzz::resync(data);
});
