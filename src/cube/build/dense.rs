//! Aggregates a root cuboid in an array with a cell for every combination of its codes.
//!
//! Where the facts outnumber the cells, and all states are sums and counts, a row then costs one
//! vector addition and at most one miss of the cache. The cells come out in the order of their codes.

use itertools::Itertools;
use rayon::prelude::*;

use super::coder::CodedBatch;
use crate::cube::cuboid::Groups;
use crate::cube::measure::{Integers, Values};
use crate::ops::{Codes, KeyColumn, Rows};

/// Sums that are added in one step.
const LANES: usize = 4;

/// Threads take turns at owning this many cells.
const STRIPE: usize = 1 << 10;

/// An array of no more bytes than this stays in a core's own cache, and is not shared out.
const SMALL_BYTES: usize = 1 << 20;

type Vector = [i64; LANES];

/// The inputs of some batches, row by row.
pub struct Addends {
    /// The states that have been other than zero. The first counts the rows.
    states: Vec<usize>,
    batches: Vec<Vec<Vector>>,
    /// No sum of them is further from zero than this.
    bound: u128,
}

impl Addends {
    /// `states` are those of the batches before, and grow by any that these add.
    pub fn of(batches: &[CodedBatch], states: &mut Vec<usize>) -> Self {
        let mut bound = 0u128;
        for batch in batches {
            let inputs = batch.inputs.iter().map(Values::integers);
            let new = inputs
                .clone()
                .positions(|input| !input.is_zero())
                .filter(|at| !states.contains(at));
            states.extend(new.collect_vec());
            let most = inputs.map(Integers::magnitude).max().unwrap_or(0);
            bound = bound.saturating_add(most.saturating_mul(batch.rows as u128));
        }
        let width = states.len().div_ceil(LANES);
        let transposed = |batch: &CodedBatch| {
            let mut rows = vec![[0; LANES]; batch.rows * width];
            for (lane, &state) in states.iter().enumerate() {
                let cells = rows
                    .chunks_exact_mut(width)
                    .map(|row| &mut row[lane / LANES][lane % LANES]);
                (batch.inputs[state].integers()).zip(
                    &Rows::Range(0..batch.rows),
                    cells,
                    |cell, value| *cell = value as i64,
                );
            }
            rows
        };
        Self {
            batches: batches.par_iter().map(transposed).collect(),
            states: states.clone(),
            bound,
        }
    }

    /// The bytes of one cell.
    pub fn cell_bytes(&self) -> usize {
        self.states.len().div_ceil(LANES) * size_of::<Vector>()
    }
}

pub struct Dense {
    /// For each component of the key, most significant first, the codes that there is room for.
    radixes: Vec<usize>,
    states: Vec<usize>,
    /// Stripe `n` is in share `n % shares.len()`.
    shares: Vec<Vec<Vector>>,
    bound: u128,
}

impl Dense {
    /// `shares` is a power of two.
    pub fn new(radixes: Vec<usize>, addends: &Addends, shares: usize) -> Self {
        let cells: usize = radixes.iter().product();
        let shares = if cells * addends.cell_bytes() <= SMALL_BYTES {
            1
        } else {
            shares
        };
        let vectors =
            cells.div_ceil(STRIPE * shares) * STRIPE * addends.states.len().div_ceil(LANES);
        Self {
            radixes,
            states: addends.states.clone(),
            shares: (0..shares).map(|_| vec![[0; LANES]; vectors]).collect(),
            bound: 0,
        }
    }

    /// Whether there is room for rows with codes below `counts`, and no sum can overflow.
    pub fn accepts(&self, counts: &[usize], addends: &Addends) -> bool {
        counts
            .iter()
            .zip(&self.radixes)
            .all(|(count, radix)| count <= radix)
            && self.states == addends.states
            && self.bound.saturating_add(addends.bound) <= i64::MAX as u128
    }

    pub fn bytes(&self) -> usize {
        self.shares
            .iter()
            .map(|share| size_of_val(share.as_slice()))
            .sum()
    }

    /// `keys` has each batch's components, and its number of rows.
    pub fn add(&mut self, keys: &[(Vec<KeyColumn>, usize)], addends: &Addends) {
        self.bound += addends.bound;
        let cells: Vec<_> = keys
            .par_iter()
            .map(|(columns, rows)| self.cells(columns, *rows))
            .collect();
        let (width, shift) = (self.states.len().div_ceil(LANES), self.shares.len().ilog2());
        self.shares
            .par_iter_mut()
            .enumerate()
            .for_each(|(share, sums)| {
                let mut own = Vec::new();
                for (cells, addends) in cells.iter().zip(&addends.batches) {
                    own.resize(cells.len(), (0, 0));
                    let mut count = 0;
                    for (row, &cell) in (0u32..).zip(cells) {
                        let (stripe, place) = (cell / STRIPE as u32, cell % STRIPE as u32);
                        own[count] = (row, (stripe >> shift) * STRIPE as u32 + place);
                        count += usize::from(stripe & ((1 << shift) - 1) == share as u32);
                    }
                    for part in 0..width {
                        for &(row, cell) in &own[..count] {
                            let (sum, addend) = (
                                &mut sums[cell as usize * width + part],
                                addends[row as usize * width + part],
                            );
                            *sum = std::array::from_fn(|lane| sum[lane].wrapping_add(addend[lane]));
                        }
                    }
                }
            });
    }

    fn cells(&self, columns: &[KeyColumn], rows: usize) -> Vec<u32> {
        let (mut cells, all) = (vec![0; rows], Rows::Range(0..rows));
        for (KeyColumn { codes, map }, &radix) in columns
            .iter()
            .zip(&self.radixes)
            .filter(|(_, radix)| **radix > 1)
        {
            let push = |cell: &mut u32, code: u32| *cell = *cell * radix as u32 + code;
            match map {
                Some(map) => codes.zip(&all, &mut cells, |cell, code| {
                    push(cell, map[code as usize])
                }),
                None => codes.zip(&all, &mut cells, push),
            }
        }
        cells
    }

    /// The cells that rows fell in, with each of this many `states`.
    pub fn finish(self, states: usize) -> Groups {
        let (width, shift) = (self.states.len().div_ceil(LANES), self.shares.len().ilog2());
        let sum = |cell: u32, lane: usize| {
            let (stripe, place) = (cell as usize / STRIPE, cell as usize % STRIPE);
            let share = &self.shares[stripe & ((1 << shift) - 1)];
            share[((stripe >> shift) * STRIPE + place) * width + lane / LANES][lane % LANES]
        };
        let all = 0..self.radixes.iter().product::<usize>() as u32;
        let used: Vec<u32> = all
            .into_par_iter()
            .filter(|&cell| sum(cell, 0) != 0)
            .collect();
        let codes = |at: usize| {
            let (radix, stride) = (
                self.radixes[at],
                self.radixes[at + 1..].iter().product::<usize>() as u32,
            );
            Codes::narrow(used.iter().map(|cell| cell / stride % radix as u32), radix)
        };
        let values = |state: usize| {
            Values::Integers(match self.states.iter().position(|&at| at == state) {
                Some(lane) => Integers::of(&used.iter().map(|&cell| sum(cell, lane)).collect_vec()),
                None => Integers::constant(0),
            })
        };
        Groups {
            count: used.len(),
            codes: (0..self.radixes.len()).into_par_iter().map(codes).collect(),
            states: (0..states).into_par_iter().map(values).collect(),
        }
    }
}
