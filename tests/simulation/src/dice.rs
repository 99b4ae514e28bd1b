use std::ops::Range;

/// SplitMix64. It is our own so that no library upgrade changes what a seed means.
pub struct Dice(pub u64);

impl Dice {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn fork(&mut self) -> Self {
        Self(self.next())
    }

    pub fn within(&mut self, range: Range<i64>) -> i64 {
        range.start + (self.next() % range.end.abs_diff(range.start)) as i64
    }

    pub fn percent(&mut self, chance: i64) -> bool {
        self.within(0..100) < chance
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.within(0..choices.len() as i64) as usize].clone()
    }
}
