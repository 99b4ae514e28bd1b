//! Names and text in SQL. Backslash escapes are on, except perhaps beside a user's `where`.

pub fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn string(text: &str) -> String {
    let mut out = Vec::with_capacity(text.len() + 2);
    write_string(text.as_bytes(), &mut out);
    String::from_utf8_lossy(&out).into_owned()
}

/// Means the same in every `sql_mode`, also one that has no escapes or takes `''` for NULL.
pub fn string_in_any_mode(text: &str) -> String {
    if text.is_empty() || text.contains(['\\', '\0']) {
        format!("_utf8mb4 x'{}'", hex::encode(text))
    } else {
        format!("'{}'", text.replace('\'', "''"))
    }
}

pub fn write_string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'\'');
    write_escaped(text, [b'\\', b'\'', 0], out);
    out.push(b'\'');
}

/// Puts a backslash before each of the `special` bytes, as statements and `LOAD DATA` both read it.
#[inline]
pub fn write_escaped(text: &[u8], special: [u8; 3], out: &mut Vec<u8>) {
    let mut written = 0;
    for at in memchr::memchr3_iter(special[0], special[1], special[2], text) {
        out.extend_from_slice(&text[written..at]);
        let escaped = match text[at] {
            0 => b'0',
            b'\t' => b't',
            b'\n' => b'n',
            other => other,
        };
        out.extend_from_slice(&[b'\\', escaped]);
        written = at + 1;
    }
    out.extend_from_slice(&text[written..]);
}

/// Of the quoted text that `text` starts with, in which a backslash escapes. All of it if the quote stays open.
pub fn quoted_length(text: &str) -> usize {
    let (bytes, mut at) = (text.as_bytes(), 1);
    while let Some(byte) = bytes.get(at) {
        if *byte == bytes[0] {
            return at + 1;
        }
        at += if *byte == b'\\' && bytes[0] != b'`' { 2 } else { 1 };
    }
    text.len()
}
