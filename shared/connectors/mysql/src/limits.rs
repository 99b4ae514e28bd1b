//! Fits a new table into the limits on a whole key and a whole row.

use strandline_data::{Column, ValueType};

use crate::types::{FIXED_BYTES_MAX, KEY_BYTES_MAX, Type, bytes, typed, unit};

/// Of 65,535, which leaves room for columns that come later.
const ROW_BYTES_MAX: u32 = 48_000;
/// Of the 8,126 that InnoDB keeps of a row in its page.
const PAGE_BYTES_MAX: u32 = 7000;
/// A column that can be longer than this may be stored outside the page.
const INLINE_BYTES_MAX: u32 = 255;

pub fn fit(stored: &mut [Column], key: &[String]) {
    let (key, mut others): (Vec<_>, Vec<_>) =
        stored.iter_mut().partition(|column| key.contains(&column.name));
    let widths = || others.iter().map(|column| bytes(column));
    let in_page = widths().map(|width| if width > INLINE_BYTES_MAX { FIXED_BYTES_MAX } else { width });
    if widths().sum::<u32>() > ROW_BYTES_MAX || in_page.sum::<u32>() > PAGE_BYTES_MAX {
        for column in others.iter_mut().filter(|column| bytes(column) > FIXED_BYTES_MAX) {
            let name = if column.kind == ValueType::Bytes { "longblob" } else { "longtext" };
            **column = typed(&column.name, name.to_owned(), column.nullable);
        }
    }
    share_key(key);
}

/// Short parts keep their length, and long ones share what is left.
fn share_key(mut key: Vec<&mut Column>) {
    key.sort_by_key(|column| bytes(column));
    let (mut room, parts) = (KEY_BYTES_MAX, key.len());
    for (at, column) in key.into_iter().enumerate() {
        let share = room / (parts - at) as u32;
        if let Some(unit) = unit(column).filter(|_| bytes(column) > share) {
            let name = format!("{}({})", Type::of(column).base, share / unit);
            *column = typed(&column.name, name, column.nullable);
        }
        room = room.saturating_sub(bytes(column));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(types: &[&str], key_parts: usize) -> Vec<String> {
        let column = |(at, name): (usize, &&str)| typed(&at.to_string(), (*name).to_owned(), true);
        let mut columns: Vec<Column> = types.iter().enumerate().map(column).collect();
        fit(&mut columns, &(0..key_parts).map(|at| at.to_string()).collect::<Vec<_>>());
        columns.iter().map(Column::type_name).collect()
    }

    #[test]
    fn long_key_parts_share_the_index() {
        let key = ["varchar(768)", "bigint", "varchar(8)", "varbinary(3072)"];
        assert_eq!(fitted(&key, 4), ["varchar(375)", "bigint", "varchar(8)", "varbinary(1500)"]);
    }

    #[test]
    fn only_a_wide_table_gives_up_its_lengths() {
        assert_eq!(fitted(&["varchar(255)"; 40], 1), ["varchar(255)"; 40]);
        assert_eq!(fitted(&["varchar(255)"; 80], 1)[..2], ["varchar(255)", "longtext"]);
        assert_eq!(fitted(&["varchar(40)"; 80], 0), ["longtext"; 80]);
    }
}
