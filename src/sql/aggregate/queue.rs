//! The total of a window frame that moves.

use datafusion::common::Result;

/// A queue of two stacks, so that nothing is ever subtracted: that would not undo an infinity, a
/// rounding or a maximum. The default of `T` is the total of no rows.
#[derive(Debug, Default)]
pub struct Queue<T> {
    /// For each of the older rows, the oldest last: the total of it and the rows below it.
    old: Vec<T>,
    new: Vec<T>,
    new_total: T,
}

impl<T: Copy + Default> Queue<T> {
    pub fn push(&mut self, row: T, combine: impl Fn(T, T) -> Result<T>) -> Result<()> {
        self.new_total = combine(self.new_total, row)?;
        self.new.push(row);
        Ok(())
    }

    /// Drops the oldest row.
    pub fn pop(&mut self, combine: impl Fn(T, T) -> Result<T>) -> Result<()> {
        if self.old.is_empty() {
            self.new_total = T::default();
            while let Some(row) = self.new.pop() {
                self.old.push(combine(self.old_total(), row)?);
            }
        }
        self.old.pop();
        Ok(())
    }

    pub fn clear(&mut self) {
        self.old.clear();
        self.new.clear();
        self.new_total = T::default();
    }

    pub fn total(&self, combine: impl Fn(T, T) -> Result<T>) -> Result<T> {
        combine(self.old_total(), self.new_total)
    }

    /// The memory that its stacks hold.
    pub fn size(&self) -> usize {
        (self.old.capacity() + self.new.capacity()) * size_of::<T>()
    }

    fn old_total(&self) -> T {
        self.old.last().copied().unwrap_or_default()
    }
}
