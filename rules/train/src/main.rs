//! Reads labelled texts as JSON lines from standard input, and writes `tagger.bin` to standard output.
//! The same input always gives the same weights.

mod network;

use std::io::{self, Write};

use fastrand::Rng;
use maskgate_rules::tagger::{Class, Features, rehearse};
use network::Network;
use serde::Deserialize;

const EPOCHS: usize = 30;
const LEARNING_RATE: f32 = 0.001;
/// How often a word is shown as if the one before it had been missed, as it will be in use.
const MISTAKE_RATE: f32 = 0.1;

#[derive(Deserialize)]
struct Document {
    text: String,
    spans: Vec<Span>,
    /// Only its people are marked, so any other word may still be a place or an organisation.
    #[serde(default)]
    partial: bool,
}

#[derive(Deserialize)]
struct Span {
    start: usize,
    end: usize,
    kind: String,
}

struct Example {
    features: Features,
    /// Whether each class is a right answer.
    right: [bool; 4],
}

fn main() -> anyhow::Result<()> {
    let mut random = Rng::with_seed(1);
    let mut examples = Vec::new();
    for line in io::stdin().lines() {
        serde_json::from_str::<Document>(&line?)?.collect(&mut examples, &mut random);
    }
    let mut network = Network::new(&mut random);
    let steps = (EPOCHS * examples.len()) as f32;
    for epoch in 0..EPOCHS {
        random.shuffle(&mut examples);
        let losses = (epoch * examples.len()..).zip(&examples).map(|(step, example)| {
            network.learn(example, LEARNING_RATE * (1.0 - step as f32 / steps), &mut random)
        });
        eprintln!("{} words, loss {:.4}", examples.len(), losses.sum::<f32>() / examples.len() as f32);
    }
    Ok(io::stdout().write_all(&network.to_bytes())?)
}

impl Document {
    fn collect(&self, examples: &mut Vec<Example>, random: &mut Rng) {
        rehearse(&self.text, |word, features| {
            let span = self.spans.iter().find(|span| span.start < word.end && word.start < span.end);
            let class = match span.map(|span| span.kind.as_str()) {
                None => Class::None,
                Some("person" | "username") => Class::Person,
                Some("location") => Class::Place,
                // The model that labelled this word was in doubt.
                Some("unsure") => return Class::None,
                Some(_) => Class::Other,
            };
            let is_open = self.partial && span.is_none();
            let right = [Class::None, Class::Person, Class::Place, Class::Other]
                .map(|answer| answer == class || (is_open && answer != Class::Person));
            examples.push(Example { features: *features, right });
            if random.f32() < MISTAKE_RATE { Class::None } else { class }
        });
    }
}
