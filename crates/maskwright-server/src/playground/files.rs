//! The page's files, which are compiled into the binary as they are written.

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::routing::get;

use crate::App;

/// The page may load only its own files, and the browser refuses to parse any string as markup.
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../web/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "index.html",
    "icon.svg",
    "page.css",
    "parts.css",
    "api.js",
    "dom.js",
    "format.js",
    "main.js",
    "parts/activity.js",
    "parts/bars.js",
    "parts/checker.js",
    "parts/editor.js",
    "parts/examples.js",
    "parts/fields.js",
    "parts/figures.js",
    "parts/findings.js",
    "parts/layout.js",
    "parts/output.js",
    "parts/plot.js",
    "parts/reply.js",
    "parts/saved.js",
    "parts/settings.js",
    "parts/snippets.js",
    "parts/tokens.js",
    "parts/wording.js",
    "views/automaton.js",
    "views/bias.js",
    "views/mask.js",
    "views/reasoning.js",
    "views/start.js",
    "views/tokenizer.js",
    "views/validity.js",
    "views/workbench.js",
];

pub(crate) fn page() -> Router<Arc<App>> {
    FILES.iter().fold(Router::new(), |router, &(name, text)| {
        let (path, kind) = match name.rsplit_once('.') {
            Some((_, "html")) => ("", "text/html; charset=utf-8"),
            Some((_, "css")) => (name, "text/css; charset=utf-8"),
            Some((_, "svg")) => (name, "image/svg+xml"),
            _ => (name, "text/javascript; charset=utf-8"),
        };
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(&format!("/{path}"), get((headers, text)))
    })
}
