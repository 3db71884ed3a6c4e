//! Reduces a character to what it looks like, so that an unusual spelling hides nothing.

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// Stands for a symbol with no ASCII look-alike. It ends a word, and no number or address holds it.
const SYMBOL: char = '^';
/// The zeros of the scripts whose digits are folded: Arabic, Persian, Devanagari, Bengali and Thai.
const ZEROS: [u32; 5] = [0x660, 0x6f0, 0x966, 0x9e6, 0xe50];

/// Appends the folded form of `character`. What is left outside ASCII is a lower-case letter.
pub(super) fn fold(character: char, out: &mut String) {
    match character {
        // Kana, ideographs and Hangul have no simpler form.
        '\0'..='\x7f'
        | '\u{3041}'..='\u{3096}'
        | '\u{30a1}'..='\u{30fa}'
        | '\u{3400}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7a3}' => {
            out.push(character);
        }
        // These decompose into letters or digits, which would join the word before them.
        '™' | '℠' | '¹' | '²' | '³' | 'º' | 'ª' | '¼'..='¾' => out.push(SYMBOL),
        _ => decompose_compatible(character, |part| simplify(part, out)),
    }
}

fn simplify(character: char, out: &mut String) {
    let look_alike = match character {
        '\0'..='\x7f' => return out.push(character),
        '\u{300}'..='\u{36f}'
        | '\u{1ab0}'..='\u{1aff}'
        | '\u{1dc0}'..='\u{1dff}'
        | '\u{fe00}'..='\u{fe2f}' => "",
        '\u{ad}'
        | '\u{200b}'..='\u{200f}'
        | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}'
        | '\u{feff}' => "",
        '\u{2010}'..='\u{2015}' | '\u{2212}' => "-",
        '‘' | '’' | 'ʼ' => "'",
        '“' | '”' | '„' => "\"",
        'ß' => "ss",
        'Æ' => "Ae",
        'æ' => "ae",
        'Œ' => "Oe",
        'œ' => "oe",
        'Ø' => "O",
        'ø' => "o",
        'Ł' => "L",
        'ł' => "l",
        'Đ' => "D",
        'đ' => "d",
        'ı' => "i",
        'ς' => "σ",
        _ if character.is_whitespace() => " ",
        _ if character.is_alphabetic() || is_combining_mark(character) => {
            return out.extend(character.to_lowercase());
        }
        _ => return out.push(digit(character).unwrap_or(SYMBOL)),
    };
    out.push_str(look_alike);
}

fn digit(character: char) -> Option<char> {
    ZEROS.iter().find_map(|zero| char::from_digit(u32::from(character).checked_sub(*zero)?, 10))
}
