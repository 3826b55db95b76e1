//! A list that begins in the workspace and goes on in the signature's buffer.

use core::ops::{Index, IndexMut};

/// Values in two stretches of memory, numbered as one.
pub(crate) struct Shelf<'a, T>(pub(crate) &'a mut [T], pub(crate) &'a mut [T]);

impl<'a, T> Shelf<'a, T> {
    pub(crate) fn of(values: &'a mut [T]) -> Self {
        Self(values, &mut [])
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len() + self.1.len()
    }

    /// Value `index` and those that follow it in the same stretch. Past the end, there are none.
    pub(crate) fn run(&self, index: usize) -> &[T] {
        match index.checked_sub(self.0.len()) {
            None => &self.0[index..],
            Some(index) => self.1.get(index..).unwrap_or_default(),
        }
    }

    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        self.run(index).first()
    }

    pub(crate) fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        match index.checked_sub(self.0.len()) {
            None => self.0.get_mut(index),
            Some(index) => self.1.get_mut(index),
        }
    }
}

impl<T> Default for Shelf<'_, T> {
    fn default() -> Self {
        Self::of(&mut [])
    }
}

impl<T> Index<usize> for Shelf<'_, T> {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        &self.run(index)[0]
    }
}

impl<T> IndexMut<usize> for Shelf<'_, T> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        self.get_mut(index).expect("the layout has room for it")
    }
}
