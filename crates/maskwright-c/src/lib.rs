//! The engine behind a C interface. `include/maskwright.h` is generated from this crate.
//!
//! No panic crosses the boundary, and no argument is trusted beyond the rules at the top of the
//! header. Those rules are the safety contract of every function here.

#![allow(non_camel_case_types, clippy::missing_safety_doc)]

mod boundary;
mod grammar;
mod matcher;
mod options;
mod parser;
mod status;
mod tools;
mod vocabulary;

#[cfg(test)]
mod tests {
    use std::path::Path;

    #[test]
    fn the_header_is_current() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
        let builder =
            cbindgen::Builder::new().with_config(config).with_src(root.join("src/lib.rs"));
        let (mut generated, path) = (Vec::new(), root.join("include/maskwright.h"));
        builder.generate().unwrap().write(&mut generated);
        if std::env::var_os("MASKWRIGHT_UPDATE_HEADER").is_some() {
            std::fs::write(&path, &generated).unwrap();
        }
        assert!(std::fs::read(path).unwrap() == generated, "the header says how to update it");
    }
}
