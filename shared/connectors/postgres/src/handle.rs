//! The value on which the shared SQL traits are implemented.

use std::sync::Arc;

use crate::connect::Pool;

pub struct PostgresDatabase {
    pub pool: Arc<Pool>,
}
