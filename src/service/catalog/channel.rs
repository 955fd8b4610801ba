//! The packages of a conda channel.

use super::offer::Offer;
use crate::base::error::{Result, Within};
use crate::base::net::{Address, Page};
use crate::base::text::url_segment;
use crate::format::conda::repodata::{self, Repodata};

/// The packages of one subdir. A subdir that is not there has none.
pub fn packages(channel: &Address, subdir: &str) -> Result<Vec<Offer>> {
    let folder = channel.below(&format!("{subdir}/"));
    let Some(page) = repodata_page(&folder)? else {
        return Ok(Vec::new());
    };

    let listed = Repodata::parse(&page.body).within(&folder)?;
    let base = match listed.base_url.and_then(|base| folder.follow(&base)) {
        Some((base, _)) => base,
        None => folder,
    };

    let offers = listed.records.into_iter().map(|(file, record)| {
        let address = base.below(&url_segment(&file));
        Offer {
            sha256: repodata::sha256_in(&record),
            record: Some(record),
            ..Offer::new(file, address)
        }
    });
    Ok(offers.collect())
}

fn repodata_page(folder: &Address) -> Result<Option<Page>> {
    let [plain, compressed] = repodata::FILE_NAMES.map(|name| folder.below(name));

    match compressed.page() {
        Ok(Some(page)) => Ok(Some(page)),
        Ok(None) => plain.page(),
        // The plain form says the same, if it is there.
        Err(problem) => plain.page()?.ok_or(problem).map(Some),
    }
}
