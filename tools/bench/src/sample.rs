//! Repeated measurements of one thing.

#![deny(unsafe_code)]

#[derive(Default)]
pub struct Sample(Vec<f64>);

impl Sample {
    pub fn add(&mut self, value: f64) {
        self.0.insert(self.0.partition_point(|other| *other < value), value);
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    /// The width of the middle half of the values.
    pub fn spread(&self) -> f64 {
        self.quantile(0.75) - self.quantile(0.25)
    }

    fn quantile(&self, share: f64) -> f64 {
        let place = share * (self.0.len() - 1) as f64;
        let (low, high) = (self.0[place.floor() as usize], self.0[place.ceil() as usize]);
        low + (high - low) * place.fract()
    }
}

impl FromIterator<f64> for Sample {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut sample = Self::default();
        values.into_iter().for_each(|value| sample.add(value));
        sample
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_moves_neither_the_median_nor_the_spread() {
        let sample = Sample::from_iter([4.0, 1e9, 1.0, 3.0, 2.0]);
        assert_eq!((sample.median(), sample.spread()), (3.0, 2.0));
        assert_eq!(Sample::from_iter([1.0, 2.0]).median(), 1.5);
    }
}
