//! What the user keeps out of the copy stays out.
