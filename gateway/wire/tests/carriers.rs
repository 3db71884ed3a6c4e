//! Base64 of any text is masked wherever it stands in a run, and an independent decoder reads what was meant.

#![cfg(test)]

#[expect(dead_code, reason = "the laws of streams are not checked here")]
mod laws;

use base64::{Engine, prelude::*};
use laws::Swap;
use maskgate_wire::Walk;
use proptest::{prelude::*, test_runner::RngSeed};

const VALUE: &str = "qt@example.test";
const MASK: &str = "[EMAIL_7k3x9q2m4d1f]";
const TEXT: &str = "(please |ok\\? |>>> |~|пожалуйста |адрес |地址 |谢谢|Grüße |😿| ){1,12}";

fn swapped(text: &str, mut swap: Swap) -> String {
    let new = Walk::new(&mut swap, &[], 8).body(text.as_bytes(), "text/plain").unwrap();
    String::from_utf8(new.map_or_else(|| text.into(), |new| new.bytes)).unwrap().replace('=', "")
}

fn text() -> impl Strategy<Value = String> {
    (TEXT, TEXT).prop_map(|(before, after)| format!("{before}{VALUE}{after}"))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4000, ..Default::default() })]

    #[test]
    fn a_text_behind_a_prefix_is_one_text(prefix in "|id_|file_|v1-", text in text()) {
        let run = |text: &str| format!("{prefix}{}", BASE64_STANDARD_NO_PAD.encode(text));
        let sent = swapped(&run(&text), Swap(VALUE, MASK));
        prop_assert_eq!(&sent, &run(&text.replace(VALUE, MASK)));
        prop_assert_eq!(swapped(&sent, Swap(MASK, VALUE)), run(&text));
    }

    #[test]
    fn each_segment_of_a_path_is_a_text(
        prefix in "/|/v1/|/files/|https://a\\.example/a/",
        texts in prop::collection::vec(text(), 1..4),
        suffix in "|/raw/content",
    ) {
        let path = |value| {
            let segments = texts.iter().map(|text| BASE64_URL_SAFE_NO_PAD.encode(text.replace(VALUE, value)));
            format!("GET {prefix}{}{suffix}", Vec::from_iter(segments).join("/"))
        };
        // A text without a symbol of its alphabet's own is encoded again in the standard one.
        let standard = |path: String| path.replace('-', "+").replace('_', "/");
        prop_assert_eq!(standard(swapped(&path(VALUE), Swap(VALUE, MASK))), standard(path(MASK)));
    }

    #[test]
    fn a_slash_of_its_own_hides_no_value_in_a_path(prefix in "/v1/|/files/", text in text()) {
        let run = format!("{prefix}{}", BASE64_STANDARD.encode(text));
        prop_assert_ne!(swapped(&run, Swap(VALUE, MASK)), run.replace('=', ""));
    }
}
