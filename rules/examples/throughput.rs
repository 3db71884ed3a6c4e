//! Prints how many MB/s the detectors read on one core, and then the same with the search for more copies of
//! what they found. The texts come from standard input, parted by zero bytes. Nothing is cached.

use std::{error::Error, hint::black_box, io, time::Instant};

use maskgate_rules::{Filter, KnownValues, Rules, Texts};

/// The fastest of these counts, because the others mostly measure what else the machine was doing.
const ROUNDS: usize = 60;

fn main() -> Result<(), Box<dyn Error>> {
    let input = io::read_to_string(io::stdin())?;
    let pieces: Vec<&str> = input.split('\0').collect();
    let (rules, stored) =
        (Rules::new(KnownValues::from_iter([]), &[], Vec::new())?, Filter::with_capacity(0));
    let speed = |read: &dyn Fn(Texts)| {
        let round = |_| {
            let start = Instant::now();
            pieces.iter().copied().map(Texts::of).for_each(read);
            input.len() as f64 / start.elapsed().as_secs_f64() / 1e6
        };
        (0..ROUNDS).map(round).fold(0.0, f64::max)
    };
    let detectors = speed(&|texts| _ = black_box(rules.inspect(texts)));
    let with_copies = speed(&|texts| _ = black_box(rules.inspect(texts).sight(&[], &stored).resolve(&[])));
    println!("{detectors:.0} {with_copies:.0}");
    Ok(())
}
