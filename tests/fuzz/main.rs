//! Runs the target that `$FUZZ_TARGET` names under libFuzzer.

#![no_main]

mod targets;

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").expect("a target is named");
    let mut all = targets::ALL.into_iter();
    all.find(|target| target.0 == name)
        .expect("the target exists")
        .1
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| TARGET(data));
