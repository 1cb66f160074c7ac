//! Other ways to write a JSON value: tags, Python literals and Gemma's dictionaries.
