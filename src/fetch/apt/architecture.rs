//! Debian's name for a target's processor.

use crate::base::error::Result;
use crate::model::platform::{Arch, Os};
use crate::model::target::Target;

pub fn debian_architecture(target: &Target) -> Result<&'static str> {
    let platform = target.platform_or_host();
    if platform.os != Os::Linux {
        bail!("apt has no packages for {}", target.name; "give this target another `source`");
    }

    match platform.arch {
        Arch::X86_64 => Ok("amd64"),
        _ => Ok("arm64"),
    }
}
