//! Estimates how many distinct values some rows have, from how often each came up in a sample of them.
//!
//! The values' frequencies are taken to follow a negative binomial law, whose two parameters come from
//! how many values were seen once, twice and three times. At one end of that family all values are
//! equally likely, and their number levels off. At the other they follow a power law, and it never does.

/// `counts` has the sampled rows of each value that was seen.
pub fn distinct_values(counts: &[u32], sampled: f64, all: f64) -> f64 {
    let mut seen = [0.0f64; 4];
    counts
        .iter()
        .filter(|&&count| count < 4)
        .for_each(|&count| seen[count as usize] += 1.0);
    let ([_, once, twice, thrice], further) = (seen, (all / sampled - 1.0).max(0.0));
    if once == 0.0 {
        return counts.len() as f64;
    }
    let repeat = 2.0 * twice / once;
    let skew = (3.0 * thrice / twice.max(1.0) - repeat).clamp(1e-9, 1.0);
    let power = 1.0 - repeat / skew;
    let growth = (skew * further).ln_1p();
    let unseen = match power.abs() < 1e-9 {
        true => growth / skew,
        false => (power * growth).exp_m1() / (power * skew),
    };
    counts.len() as f64 + once * unseen
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use rand::prelude::*;

    use super::*;

    #[test]
    fn is_near_for_even_and_for_skewed_values() {
        let laws: [fn(f64) -> f64; 5] = [
            |x| x * 50.0,
            |x| x * 1e5,
            |x| x * 1e12,
            |x| (x * 14.0).exp(),
            |x| x.powi(4) * 1e6,
        ];
        for law in laws {
            let mut random = StdRng::seed_from_u64(1);
            let rows = (0..400_000)
                .map(|_| law(random.random()) as u64)
                .collect_vec();
            let counts = rows[..20_000]
                .iter()
                .counts()
                .into_values()
                .map(|count| count as u32);
            let estimate = distinct_values(&counts.collect_vec(), 20_000.0, 400_000.0);
            let ratio = estimate / rows.iter().unique().count() as f64;
            assert!((0.7..1.4).contains(&ratio), "{ratio}");
        }
    }
}
