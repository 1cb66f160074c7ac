//! Dates, times and durations, from RFC 3339.

use super::Format;

const DATE: &str = concat!(
    r"(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)",
    r"|(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)",
);
const HOUR_AND_MINUTE: &str = r"([01]\d|2[0-3]):[0-5]\d";
const FRACTION: &str = r"(\.\d+)?";

/// Exact, leap years included.
pub(super) fn date() -> Format {
    Format::exactly(DATE)
}

/// A leap second falls at 23:59:60 UTC. Checking that under every offset takes some ten thousand
/// states, and gives every minute its own, so the inner language has leap seconds only in UTC, and
/// the outer one has them under any other offset at any time.
pub(super) fn time() -> Format {
    time_after("")
}

/// As [`time`]. A leap second may end any day, since future ones are not known.
pub(super) fn date_time() -> Format {
    time_after(&format!("{DATE}[Tt]"))
}

fn time_after(prefix: &str) -> Format {
    let ordinary = format!(r"{HOUR_AND_MINUTE}:[0-5]\d{FRACTION}([Zz]|[+-]{HOUR_AND_MINUTE})");
    let inner = format!("{ordinary}|23:59:60{FRACTION}([Zz]|[+-]00:00)");
    let local_leap = format!("{HOUR_AND_MINUTE}:60{FRACTION}[+-]{HOUR_AND_MINUTE}");
    Format::between(&format!("{prefix}({inner})"), &format!("{prefix}({inner}|{local_leap})"))
}

/// Appendix A's grammar. ABNF ignores case and ISO 8601 does not, so only the outer language has
/// lower-case designators.
pub(super) fn duration() -> Format {
    let date = r"\d+(D|M(\d+D)?|Y(\d+M(\d+D)?)?)";
    let time = r"T\d+(S|M(\d+S)?|H(\d+M(\d+S)?)?)";
    let duration = format!(r"P({date}({time})?|{time}|\d+W)");
    Format::between(&duration, &format!("(?i:{duration})"))
}
