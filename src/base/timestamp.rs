//! The times that go into packages, and the clock.

use jiff::Timestamp as Instant;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::base::error::Result;

/// Seconds since 1970, in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Timestamp(pub u64);

impl Timestamp {
    /// 2000-01-01: in the past in every time zone, so ninja never sees an unpacked file as new.
    pub const FIXED: Self = Self(946_684_800);
    /// The end of the year 9999, as far as calendars go.
    const LAST: u64 = 253_402_207_200;

    pub fn now() -> Self {
        Self(
            std::time::UNIX_EPOCH
                .elapsed()
                .map_or(0, |since| since.as_secs()),
        )
    }

    pub fn from_source_date_epoch(value: &str) -> Result<Self> {
        match value.trim().parse() {
            Ok(seconds) if seconds <= Self::LAST => Ok(Self(seconds)),
            _ => Err(problem!("SOURCE_DATE_EPOCH is `{value}`, which is no usable time")
                .help("give whole seconds since 1970, as `git log -1 --format=%ct` prints them, or unset it")
                .usage()),
        }
    }

    pub fn from_rfc3339(text: &str) -> Option<Self> {
        u64::try_from(text.parse::<Instant>().ok()?.as_second())
            .ok()
            .map(Self)
    }

    fn civil(self) -> DateTime {
        Offset::UTC
            .to_datetime(Instant::from_second(self.0.min(Self::LAST) as i64).unwrap_or_default())
    }

    pub fn format(self, pattern: &str) -> String {
        self.civil().strftime(pattern).to_string()
    }

    /// Date and time as zip holds them: 1980 to 2107, in steps of two seconds.
    pub fn dos(self) -> (u16, u16) {
        let time = Self(self.0.clamp(315_532_800, 4_354_819_198)).civil();
        (
            (time.year() as u16 - 1980) << 9 | (time.month() as u16) << 5 | time.day() as u16,
            (time.hour() as u16) << 11 | (time.minute() as u16) << 5 | (time.second() as u16 / 2),
        )
    }

    /// The time as a tar header's eleven octal digits hold it.
    pub fn tar(self) -> u64 {
        self.0.min(0o777_7777_7777)
    }
}
