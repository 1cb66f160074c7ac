//! Decides who may ask: a web page on another site never, and with a key, only its holders.
//!
//! A browser lets any page post to a local port, and read the answer too if the page's own name
//! is made to resolve there. `Origin` gives the first away, and `Host` the second.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use subtle::ConstantTimeEq;

use crate::App;
use crate::error::{Error, Result};

pub(crate) async fn require_own_origin(
    State(app): State<Arc<App>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let forbidden = |message: String| Err(Error::new(StatusCode::FORBIDDEN, message));
    let host = text(request.headers(), header::HOST).unwrap_or_default();
    if !is_own_host(host, &app.options.allowed_hosts) {
        return forbidden(format!("this server does not answer to `{host}`; see --allow-host"));
    }
    match text(request.headers(), header::ORIGIN) {
        Some(origin) if !is_same_origin(origin, host) => {
            forbidden(format!("this server does not answer pages from `{origin}`"))
        }
        _ => Ok(next.run(request).await),
    }
}

pub(crate) async fn require_key(
    State(app): State<Arc<App>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    if let Some(key) = &app.options.api_key {
        let given = text(request.headers(), header::AUTHORIZATION)
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        if !given.is_some_and(|(_, given)| given.as_bytes().ct_eq(key.as_bytes()).into()) {
            let message = "this server needs its API key, as `Authorization: Bearer KEY`";
            return Err(Error::new(StatusCode::UNAUTHORIZED, message).code("invalid_api_key"));
        }
    }
    Ok(next.run(request).await)
}

/// A header that is not ASCII reads as empty, so that it fails its check instead of skipping it.
fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// An address is always safe: only a name can be made to resolve somewhere else.
fn is_own_host(host: &str, allowed: &[String]) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host();
        let mut names = allowed.iter().map(String::as_str).chain(["localhost"]);
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || names.any(|allowed| allowed.eq_ignore_ascii_case(name))
    })
}

fn is_same_origin(origin: &str, host: &str) -> bool {
    origin.split_once("://").is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_are_addresses_or_known_names() {
        let is_own = |host| is_own_host(host, &["models.example".into()]);
        for host in ["localhost", "LocalHost:80", "127.0.0.1:8000", "[::1]:1", "models.example:1"] {
            assert!(is_own(host), "{host}");
        }
        for host in ["", "example.com", "localhost.example.com", "127.0.0.1.example.com", "a b"] {
            assert!(!is_own(host), "{host}");
        }
    }

    #[test]
    fn an_origin_must_match_the_host_and_its_port() {
        assert!(is_same_origin("http://localhost:8000", "localhost:8000"));
        for origin in ["", "null", "http://localhost:3000", "https://example.com"] {
            assert!(!is_same_origin(origin, "localhost:8000"), "{origin}");
        }
    }
}
