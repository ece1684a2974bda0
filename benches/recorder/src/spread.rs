//! The median and range of one figure over the rounds.

#[derive(Clone, Copy)]
pub struct Spread {
    pub min: f64,
    pub median: f64,
    pub max: f64,
}

impl Spread {
    /// There must be at least one sample.
    pub fn of<T>(samples: impl IntoIterator<Item = T>, figure: impl Fn(T) -> f64) -> Self {
        let mut values: Vec<f64> = samples.into_iter().map(figure).collect();
        values.sort_by(f64::total_cmp);
        let count = values.len();
        Self {
            min: values[0],
            median: values[(count - 1) / 2].midpoint(values[count / 2]),
            max: values[count - 1],
        }
    }

    /// Leaves the range out where both of its ends would read the same.
    pub fn show(self, decimals: usize) -> String {
        let [min, median, max] =
            [self.min, self.median, self.max].map(|value| format!("{value:.decimals$}"));
        if min == max { median } else { format!("{median} ({min}–{max})") }
    }
}
