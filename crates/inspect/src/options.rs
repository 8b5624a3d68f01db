//! What `inspect` is asked for.

use flow_bench_protocol::stored::inspection::By;
use flow_bench_protocol::stored::prices::PriceTable;
use jiff::civil::Date;
use jiff::tz::TimeZone;

pub struct Options {
    /// They serve wherever a CLI did not state a cost.
    pub prices: PriceTable,
    pub by: Option<By>,
    /// The first day that counts.
    pub since: Option<Date>,
    /// Where days begin.
    pub zone: TimeZone,
}

impl Default for Options {
    fn default() -> Self {
        Self { prices: PriceTable::built_in(), by: None, since: None, zone: TimeZone::UTC }
    }
}
