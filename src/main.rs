//! The program: the library's `main`, with an error instead of an abort when memory runs out.

#[cfg(unix)]
#[global_allocator]
static ALLOCATOR: allocator::ExitWhenFull = allocator::ExitWhenFull;

fn main() -> std::process::ExitCode {
    l4trelease::main()
}

#[cfg(unix)]
mod allocator {
    use std::alloc::{GlobalAlloc, Layout, System};

    const MESSAGE: &str = "error: there is not enough memory within this process's limit\n  \
        help: raise the limit, or pass a lower --jobs; if an archive of unknown origin was being read, distrust it\n";

    pub struct ExitWhenFull;

    /// Nothing can be allocated any more, so the guardian is left to clean up.
    fn checked(block: *mut u8) -> *mut u8 {
        if block.is_null() {
            // SAFETY: the message is valid for its length, and _exit runs no code of ours.
            unsafe {
                libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
                libc::_exit(1);
            }
        }
        block
    }

    // SAFETY: each call goes to the system's allocator unchanged, under the caller's own
    // guarantees.
    unsafe impl GlobalAlloc for ExitWhenFull {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            checked(unsafe { System.alloc(layout) })
        }

        unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
            checked(unsafe { System.alloc_zeroed(layout) })
        }

        unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
            checked(unsafe { System.realloc(block, layout, size) })
        }

        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            unsafe { System.dealloc(block, layout) }
        }
    }
}
