//! The tagger's network in floating point, trained by stochastic gradient descent.

use std::array;

use fastrand::Rng;
use maskgate_rules::tagger::{CLASSES, FEATURES, HIDDEN, ROWS, SCALE};

use crate::Example;

/// The share of features that each step hides, so that the network leans on no single one.
const DROPOUT: f32 = 0.3;

pub struct Network {
    first: Vec<[f32; HIDDEN]>,
    second: [[f32; CLASSES]; HIDDEN],
}

impl Network {
    /// The first layer starts near zero, so a row that training never meets says nothing.
    pub fn new(random: &mut Rng) -> Self {
        let mut noise = |size: f32| size * (random.f32() - 0.5);
        Self {
            first: (0..ROWS).map(|_| array::from_fn(|_| noise(0.003))).collect(),
            second: array::from_fn(|_| array::from_fn(|_| noise(0.6))),
        }
    }

    /// Takes one step, and returns the loss before it.
    pub fn learn(&mut self, example: &Example, rate: f32, random: &mut Rng) -> f32 {
        let mut rows = Vec::with_capacity(FEATURES);
        rows.extend(example.features.iter().filter(|_| random.f32() > DROPOUT).map(|&row| usize::from(row)));
        let mut hidden = [0.0; HIDDEN];
        rows.iter().for_each(|&row| add(&mut hidden, &self.first[row], 1.0 / (1.0 - DROPOUT)));
        let odds = self.odds(&hidden);
        let right: [f32; CLASSES] = array::from_fn(|class| odds[class] * f32::from(example.right[class]));
        let likelihood: f32 = right.iter().sum();
        let errors: [f32; CLASSES] = array::from_fn(|class| odds[class] - right[class] / likelihood);

        let mut blame = [0.0; HIDDEN];
        for unit in (0..HIDDEN).filter(|&unit| hidden[unit] > 0.0) {
            blame[unit] = self.second[unit].iter().zip(errors).map(|(weight, error)| weight * error).sum();
            add(&mut self.second[unit], &errors, -0.2 * rate * hidden[unit]);
        }
        rows.iter().for_each(|&row| add(&mut self.first[row], &blame, -rate));
        -likelihood.ln()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let first = self
            .first
            .as_flattened()
            .iter()
            .flat_map(|weight| ((weight * SCALE).round() as i16).to_le_bytes());
        first.chain(self.second.as_flattened().iter().flat_map(|weight| weight.to_le_bytes())).collect()
    }

    fn odds(&self, hidden: &[f32; HIDDEN]) -> [f32; CLASSES] {
        let mut scores = [0.0; CLASSES];
        self.second.iter().zip(hidden).for_each(|(row, sum)| add(&mut scores, row, sum.max(0.0)));
        let highest = scores.into_iter().fold(f32::MIN, f32::max);
        let odds = scores.map(|score| (score - highest).max(-30.0).exp());
        let total: f32 = odds.iter().sum();
        odds.map(|odds| odds / total)
    }
}

fn add<const N: usize>(sums: &mut [f32; N], row: &[f32; N], factor: f32) {
    sums.iter_mut().zip(row).for_each(|(sum, weight)| *sum += factor * weight);
}
