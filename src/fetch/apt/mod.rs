//! Debian packages: through the user's own apt, or straight from a named repository.

mod repository;
mod system;

pub use repository::AptRepository;
pub use system::fetch;

use crate::base::error::Result;
use crate::model::platform::{Arch, Os};
use crate::model::target::Target;

fn architecture(target: &Target) -> Result<&'static str> {
    let platform = target.platform_or_host();
    if platform.os != Os::Linux {
        bail!("apt has no packages for {}", target.name; "give this target another `source`");
    }
    Ok(if platform.arch == Arch::X86_64 {
        "amd64"
    } else {
        "arm64"
    })
}
