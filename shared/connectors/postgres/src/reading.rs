//! The transaction in which rows are read.

/// A comment in each statement of a read, by which other sessions can tell that it will write nothing.
pub const MARK: &str = "/* strandline reads */";

/// With `row_security` off, a statement fails where a policy would have filtered it.
pub fn begin(allows_row_security: bool) -> String {
    format!("BEGIN {MARK}; SET LOCAL row_security = {allows_row_security}")
}
