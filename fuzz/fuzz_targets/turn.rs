//! Structural tags and lists of tools, and the compositions that they make.

#![no_main]

use maskwright::{Grammar, JsonSchemaOptions, ToolChoice, ToolFormat, ToolOptions};
use maskwright_fuzz::{exercise_with_tokens, limits};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    exercise_with_tokens(input, |source, bits| {
        let options = JsonSchemaOptions::default().limits(limits());
        if !source.starts_with('[') {
            return Grammar::structural_tag(source, &options);
        }
        let presets = Vec::from_iter(ToolFormat::preset_names());
        let format = ToolFormat::preset(presets[usize::from(bits >> 2) % presets.len()])?;
        let choice = if bits & 1 == 1 { ToolChoice::Auto } else { ToolChoice::Required };
        let tools = ToolOptions::new(format).choice(choice).parallel(bits & 2 != 0);
        Grammar::tools(source, &tools.schema(options))
    });
});
