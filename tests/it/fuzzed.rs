//! The fuzzer's seeds, and the inputs with which it has found faults.

#[path = "../fuzz/targets.rs"]
mod targets;

use std::fs;
use std::path::Path;

#[test]
fn every_kept_input_passes() {
    for (name, target) in targets::ALL {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/fuzz/inputs")
            .join(name);
        let files = Vec::from_iter(
            fs::read_dir(folder)
                .unwrap()
                .map(|file| file.unwrap().path()),
        );
        assert!(!files.is_empty(), "{name}");
        for file in files {
            println!("{file:?}");
            target(&fs::read(file).unwrap());
        }
    }
}
