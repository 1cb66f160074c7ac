//! URIs and their relatives, JSON pointers and UUIDs.

use super::addresses::ipv6_pattern;
use super::{Format, HEX};

/// RFC 3986's unreserved characters and sub-delimiters.
const PLAIN: &str = r"0-9A-Za-z\-._~!$&'()*+,;=";
const SCHEME: &str = r"[A-Za-z][0-9A-Za-z+.\-]*";
/// RFC 3987's `iprivate`.
const PRIVATE: &str = r"\ue000-\uf8ff\u{f0000}-\u{ffffd}\u{100000}-\u{10fffd}";
const POINTER: &str = "(/([^~]|~[01])*)?";

/// RFC 3987's `ucschar`.
fn international() -> String {
    let planes: String = (1..14).map(|n| format!(r"\u{{{n:x}0000}}-\u{{{n:x}fffd}}")).collect();
    format!(r"\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef{planes}\u{{e1000}}-\u{{efffd}}")
}

/// Exact: RFC 3986.
pub(super) fn uri() -> Format {
    resource("", "", false)
}

/// Exact: RFC 3986.
pub(super) fn uri_reference() -> Format {
    resource("", "", true)
}

/// Exact: the grammar of RFC 3987.
pub(super) fn iri() -> Format {
    resource(&international(), PRIVATE, false)
}

/// Exact: the grammar of RFC 3987.
pub(super) fn iri_reference() -> Format {
    resource(&international(), PRIVATE, true)
}

fn resource(extra: &str, extra_in_query: &str, may_be_relative: bool) -> Format {
    let unit = |others: &str| format!("([{PLAIN}{extra}{others}]|%{HEX}{{2}})");
    let literal = format!(r"\[({}|[Vv]{HEX}+\.[{PLAIN}:]+)\]", ipv6_pattern(7));
    // Every IPv4 address is also a registered name.
    let authority = format!(r"({}*@)?({}*|{literal})(:\d*)?", unit(":"), unit(""));
    let path = format!("{}*", unit(":@/"));
    let rootless = format!("{}{path}", unit(":@"));
    let rooted = format!("//{authority}(/{path})?|/({rootless})?");
    let start = if may_be_relative {
        // A relative path has no colon in its first segment, where it would end a scheme.
        format!("({SCHEME}:)?({rooted})?|{SCHEME}:{rootless}|{}+(/{path})?", unit("@"))
    } else {
        format!("{SCHEME}:({rooted}|{rootless})?")
    };
    let (query, fragment) = (unit(&format!(":@/?{extra_in_query}")), unit(":@/?"));
    Format::exactly(&format!(r"({start})(\?{query}*)?(#{fragment}*)?"))
}

/// RFC 6570, with its erratum that allows `'`. The operators that it reserves for the future, and
/// the characters beyond ASCII that an IRI cannot hold, are only in the outer language.
pub(super) fn uri_template() -> Format {
    let name = format!("([0-9A-Za-z_]|%{HEX}{{2}})+");
    let variable = format!(r"{name}(\.{name})*(\*|:[1-9]\d{{0,3}})?");
    let template = |extra: &str, reserved: &str| {
        let literal = format!(r"[!#$&-;=?-\[\]_a-z~{extra}]|%{HEX}{{2}}");
        format!(r"({literal}|\{{[+#./;?&{reserved}]?{variable}(,{variable})*\}})*")
    };
    let inner = template(&(international() + PRIVATE), "");
    Format::between(&inner, &template(r"\x80-\u{10ffff}", "=,!@|"))
}

/// Exact: RFC 6901.
pub(super) fn json_pointer() -> Format {
    Format::exactly(POINTER)
}

/// Only the outer language has the index offsets (`0+1`) that later drafts of this format added.
pub(super) fn relative_json_pointer() -> Format {
    let number = r"(0|[1-9]\d*)";
    Format::between(
        &format!("{number}(#|{POINTER})"),
        &format!("{number}([+-]{number})?(#|{POINTER})"),
    )
}

/// Exact: RFC 4122's text form, of any version and variant.
pub(super) fn uuid() -> Format {
    Format::exactly(&format!("{HEX}{{8}}(-{HEX}{{4}}){{3}}-{HEX}{{12}}"))
}
