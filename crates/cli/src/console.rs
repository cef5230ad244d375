//! Writing to the terminal. The print macros are avoided because they panic on a closed pipe.

use std::io::{self, Write};

/// Writes a result to standard output. A reader that has left, as `head` does, is not a failure.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match writeln!(stdout, "{text}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

/// Writes an error or a warning to standard error.
pub fn tell(severity: &str, message: &str) {
    let _ = writeln!(io::stderr(), "{severity}: {}", escaped(message));
}

pub fn warn(message: String) {
    tell("warning", &message);
}

/// Spells out the characters that could make a terminal act or hide text. Names from files can hold any.
pub fn escaped(text: &str) -> String {
    let spell = |character: char| match character {
        '"' | '\'' | '\\' => character.to_string(),
        _ => character.escape_debug().to_string(),
    };
    text.chars().map(spell).collect()
}

/// [`escaped`] for JSON, whose writer has already spelled out the first 32 characters.
pub fn escaped_json(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character < '\x7f' || character.escape_debug().len() == 1 {
            safe.push(character);
        } else {
            safe.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    safe
}
